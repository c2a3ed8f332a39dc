/* The level tracker: a gain that brings speech to the level that the network was trained on.

   It remembers the peak frame level of speech. A louder sound turns the gain down at once, but is remembered only if
   it rose and fell like a syllable. The remembered level falls quickly while there is evidence of quieter speech, and
   hardly at all in a pause. Levels are in dBFS; the includer defines EK_N_FFT and the EK_LEVEL_ constants. */
#ifndef EK_LEVEL_H
#define EK_LEVEL_H

#include "power.h"

#define EK_LEVEL_NONE (-1000.0f)

typedef struct {
    float level, gain, age;
    float burst, burst_time;       /* the peak and the length of a sound above `level` that has not ended */
    float highs[2], lows[2], frames; /* extremes of this window and the last, and the frames of this one */
} ek_level;

EK_INLINE float ek_larger(float a, float b) { return a > b ? a : b; }
EK_INLINE float ek_smaller(float a, float b) { return a < b ? a : b; }

EK_INLINE void ek_level_init(ek_level *s)
{
    s->level = EK_LEVEL_FIRST_LEVEL;
    s->gain = s->age = s->burst_time = s->frames = 0.0f;
    s->burst = s->highs[0] = s->highs[1] = EK_LEVEL_NONE;
    s->lows[0] = s->lows[1] = -EK_LEVEL_NONE;
}

EK_INLINE void ek_level_follow_burst(ek_level *s, float now)
{
    if (s->burst > EK_LEVEL_NONE) {
        s->burst_time += EK_LEVEL_STEP;
        s->burst -= EK_LEVEL_SLOW_RELEASE * EK_LEVEL_STEP;
        if (now < s->burst - EK_LEVEL_SYLLABLE_DROP) {
            if (s->burst_time > EK_LEVEL_SYLLABLE_MIN && s->burst_time < EK_LEVEL_SYLLABLE_MAX) {
                s->level = ek_larger(s->level, s->burst);
            }
            s->burst = EK_LEVEL_NONE;
            s->burst_time = 0.0f;
        }
    }
    if (now > s->level) s->burst = ek_larger(s->burst, now);
}

EK_INLINE void ek_level_release(ek_level *s, float now)
{
    s->highs[0] = ek_larger(s->highs[0], now);
    s->lows[0] = ek_smaller(s->lows[0], now);
    const float high = ek_larger(s->highs[0], s->highs[1]), low = ek_smaller(s->lows[0], s->lows[1]);
    s->frames += 1.0f;
    if (s->frames >= (float)EK_LEVEL_WINDOW_FRAMES) {
        s->highs[1] = s->highs[0], s->highs[0] = EK_LEVEL_NONE;
        s->lows[1] = s->lows[0], s->lows[0] = -EK_LEVEL_NONE;
        s->frames = 0.0f;
    }

    const int evident = high - low > EK_LEVEL_SPEECH_RANGE || s->level - low > EK_LEVEL_MAX_HEADROOM;
    float rate = EK_LEVEL_SLOW_RELEASE;
    if (evident && s->level > high + EK_LEVEL_GAP) rate = EK_LEVEL_FAST_RELEASE;
    else if (s->age < EK_LEVEL_START_TIME && high - low > EK_LEVEL_START_RANGE) rate = EK_LEVEL_START_RELEASE;
    const float lowest = ek_larger(high, low + EK_LEVEL_MIN_HEADROOM);
    s->level = ek_smaller(s->level, ek_larger(s->level - rate * EK_LEVEL_STEP, lowest));
}

/* The amplitude gain for a frame. */
EK_INLINE float ek_level_gain(ek_level *s, const float *spectrum)
{
    ek_vf sum = ek_splat(0.0f);
    EK_EACH(EK_N_FFT - 2 * EK_LEVEL_FIRST_BIN, i, count) {
        const ek_vf x = ek_load(spectrum + 2 * EK_LEVEL_FIRST_BIN + i, count);
        sum = ek_mul_add(x, x, sum);
    }
    const float now = ek_first(ek_to_db(ek_splat(ek_sum(sum) * EK_LEVEL_POWER_SCALE + 1e-20f)));
    if (now > EK_LEVEL_SILENCE) {
        if (s->age < EK_LEVEL_GUESS_TIME) s->level = ek_smaller(s->level, now + EK_LEVEL_FIRST_HEADROOM);
        ek_level_follow_burst(s, now);
        if (s->burst <= EK_LEVEL_NONE) s->age = ek_smaller(s->age + EK_LEVEL_STEP, EK_LEVEL_START_TIME);
        ek_level_release(s, now);
        float wanted = EK_LEVEL_TARGET - ek_larger(s->level, s->burst);
        wanted -= ek_smaller(ek_larger(wanted, -EK_LEVEL_DEAD_BAND), EK_LEVEL_DEAD_BAND);
        s->gain = ek_smaller(ek_larger(wanted, EK_LEVEL_MIN_GAIN), EK_LEVEL_MAX_GAIN);
    }
    return ek_first(ek_from_db(ek_splat(0.5f * s->gain)));
}

#endif
