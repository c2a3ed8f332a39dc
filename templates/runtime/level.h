/* The level tracker: a gain that brings speech to the level that the network was trained on.

   It remembers the peak level of speech. A louder sound turns the gain down at once, but is remembered only if it
   rose and fell like a syllable. One syllable far below the remembered level resets it. In a pause it hardly falls.
   Levels are in dBFS. The including file defines EK_N_FFT, the EK_LEVEL_ constants, and the types ek_level_state and
   ek_recent_peak. edgekit/audio/level.py explains them. */
#ifndef EK_LEVEL_H
#define EK_LEVEL_H

#include "power.h"

/* A level below any real one, which stands for "no value yet". */
#define EK_LEVEL_NONE (-1000.0f)

/* Makes `recent` forget its past, and hold `value` as its peak. */
EK_INLINE void ek_replace_peak(ek_recent_peak *recent, float value)
{
    recent->this_window = value;
    recent->last_window = value;
}

/* Starts a stream. `state` is all zeros before this call. */
EK_INLINE void ek_level_init(ek_level_state *state)
{
    state->level = EK_LEVEL_FIRST_LEVEL;
    state->burst = EK_LEVEL_NONE;
    state->crest = EK_LEVEL_NONE;
    ek_replace_peak(&state->high, EK_LEVEL_NONE);
    ek_replace_peak(&state->negated_floor, EK_LEVEL_NONE);
    ek_replace_peak(&state->quiet_peak, EK_LEVEL_NONE);
}

/* Adds one frame's `value` to `recent`, and gives the peak of the last one to two windows of `window_frames`. */
EK_INLINE float ek_follow_peak(ek_recent_peak *recent, float value, int window_frames)
{
    recent->this_window = ek_larger(recent->this_window, value);
    const float peak = ek_larger(recent->this_window, recent->last_window);
    recent->frames += 1.0f;
    if (recent->frames >= (float)window_frames) {
        recent->last_window = recent->this_window;
        recent->this_window = EK_LEVEL_NONE;
        recent->frames = 0.0f;
    }
    return peak;
}

/* Follows a burst, which is a sound above the remembered level. `now` is this frame's level.
   The level in `state` rises to the burst's peak if the burst lasted as long as a syllable. */
EK_INLINE void ek_follow_burst(ek_level_state *state, float now)
{
    if (state->burst > EK_LEVEL_NONE) {
        state->burst_time += EK_LEVEL_STEP;
        state->burst -= EK_LEVEL_SLOW_RELEASE * EK_LEVEL_STEP;
        if (now < state->burst - EK_LEVEL_SYLLABLE_DROP) {
            if (state->burst_time > EK_LEVEL_SYLLABLE_MIN && state->burst_time < EK_LEVEL_SYLLABLE_MAX) {
                state->level = ek_larger(state->level, state->burst);
            }
            state->burst = EK_LEVEL_NONE;
            state->burst_time = 0.0f;
        }
    }
    if (now > state->level) {
        state->burst = ek_larger(state->burst, now);
    }
}

/* Lowers the level in `state` at once after a syllable that was far below it.
   `now` is this frame's level, and `floor_level` the lowest recent one.
   Noise that steps up also stands out from the floor, but it does not fall again as a syllable does. */
EK_INLINE void ek_follow_quiet_syllable(ek_level_state *state, float now, float floor_level)
{
    const float peak = ek_follow_peak(&state->quiet_peak, now, EK_LEVEL_QUIET_FRAMES);
    const int stood_out = ek_smaller(peak, state->crest) > floor_level + EK_LEVEL_QUIET_RISE;
    const int has_ended = stood_out && now < state->crest - EK_LEVEL_QUIET_DROP;
    if (has_ended && state->age >= EK_LEVEL_QUIET_AFTER && state->level > peak + EK_LEVEL_QUIET_GAP) {
        state->level = peak + EK_LEVEL_QUIET_HEADROOM;
        ek_replace_peak(&state->high, peak);
    }
    state->crest = ek_larger(now, state->crest - EK_LEVEL_CREST_RELEASE * EK_LEVEL_STEP);
}

/* Lets the level in `state` fall for one frame. `high` and `floor_level` are the highest and lowest recent levels. */
EK_INLINE void ek_level_release(ek_level_state *state, float high, float floor_level)
{
    const float range = high - floor_level;
    const int evident = range > EK_LEVEL_SPEECH_RANGE || state->level - floor_level > EK_LEVEL_MAX_HEADROOM;
    float rate = EK_LEVEL_SLOW_RELEASE;
    if (evident && state->level > high + EK_LEVEL_GAP) {
        rate = EK_LEVEL_FAST_RELEASE;
    } else if (state->age < EK_LEVEL_START_TIME && range > EK_LEVEL_START_RANGE) {
        rate = EK_LEVEL_START_RELEASE;
    }
    const float lowest = ek_larger(high, floor_level + EK_LEVEL_MIN_HEADROOM);
    state->level = ek_smaller(state->level, ek_larger(state->level - rate * EK_LEVEL_STEP, lowest));
}

/* Updates `state`, and the gain in it, with a frame whose level is `now`. */
EK_INLINE void ek_level_update(ek_level_state *state, float now)
{
    if (state->age < EK_LEVEL_GUESS_TIME) {
        state->level = ek_smaller(state->level, now + EK_LEVEL_FIRST_HEADROOM);
    }
    ek_follow_burst(state, now);
    if (state->burst <= EK_LEVEL_NONE) {
        state->age = ek_smaller(state->age + EK_LEVEL_STEP, EK_LEVEL_START_TIME);
    }
    const float floor_level = -ek_follow_peak(&state->negated_floor, -now, EK_LEVEL_WINDOW_FRAMES);
    ek_follow_quiet_syllable(state, now, floor_level);
    ek_level_release(state, ek_follow_peak(&state->high, now, EK_LEVEL_WINDOW_FRAMES), floor_level);

    float wanted = EK_LEVEL_TARGET - ek_larger(state->level, state->burst);
    wanted -= ek_smaller(ek_larger(wanted, -EK_LEVEL_DEAD_BAND), EK_LEVEL_DEAD_BAND);
    state->gain = ek_smaller(ek_larger(wanted, EK_LEVEL_MIN_GAIN), EK_LEVEL_MAX_GAIN);
}

/* Updates `state` with one frame's `spectrum`, and gives the amplitude gain for that frame. */
EK_INLINE float ek_level_gain(ek_level_state *state, const float *spectrum)
{
    const float power = ek_sum_of_squares(spectrum + 2 * EK_LEVEL_FIRST_BIN, EK_N_FFT - 2 * EK_LEVEL_FIRST_BIN);
    const float now = ek_first(ek_to_db(ek_splat(power * EK_LEVEL_POWER_SCALE + 1e-20f)));
    if (now > EK_LEVEL_SILENCE) {
        ek_level_update(state, now);
    }
    return ek_first(ek_from_db(ek_splat(0.5f * state->gain)));
}

#endif
