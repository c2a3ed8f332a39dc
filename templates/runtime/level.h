/* The level tracker: a gain that brings speech to the level that the network was trained on.

   It follows the peak level of speech. A louder sound turns the gain down at once. When a quieter sound stands out
   from the background, the gain comes up to it within a syllable. In a pause the gain hardly moves.
   Levels are in dBFS. The includer defines EK_N_FFT, and the EK_LEVEL_ constants that edgekit/audio/level.py explains. */
#ifndef EK_LEVEL_H
#define EK_LEVEL_H

#include "power.h"

#define EK_LEVEL_NONE (-1000.0f)

/* The largest value of this window and of the last, and the frames that this one has had. */
typedef struct {
    float this_window, last_window, frames;
} ek_recent_peak;

typedef struct {
    float level, gain;
    ek_recent_peak peak, negated_floor;
} ek_level;

EK_INLINE void ek_level_init(ek_level *state)
{
    const ek_recent_peak none = {EK_LEVEL_NONE, EK_LEVEL_NONE, 0.0f};
    state->level = EK_LEVEL_NONE;
    state->gain = 0.0f;
    state->peak = none;
    state->negated_floor = none;
}

/* Takes a frame's value, and gives the largest of the last one to two windows. */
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

EK_INLINE void ek_level_update(ek_level *state, float now)
{
    if (state->level <= EK_LEVEL_NONE) state->level = ek_smaller(now + EK_LEVEL_FIRST_HEADROOM, EK_LEVEL_TARGET);
    const float peak = ek_follow_peak(&state->peak, now, EK_LEVEL_PEAK_FRAMES);
    const float floor_level = -ek_follow_peak(&state->negated_floor, -now, EK_LEVEL_FLOOR_FRAMES);

    float fallen;
    if (now > floor_level + EK_LEVEL_ONSET) {
        fallen = ek_smaller(state->level - EK_LEVEL_ACTIVE_RELEASE * EK_LEVEL_STEP, peak + EK_LEVEL_GAP);
    } else {
        fallen = ek_smaller(state->level - EK_LEVEL_PAUSE_RELEASE * EK_LEVEL_STEP, floor_level + EK_LEVEL_MAX_HEADROOM);
    }
    const float lowest = ek_larger(peak, floor_level + EK_LEVEL_MIN_HEADROOM);
    state->level = ek_larger(ek_smaller(state->level, ek_larger(fallen, lowest)), now);

    float wanted = EK_LEVEL_TARGET - state->level;
    wanted -= ek_smaller(ek_larger(wanted, -EK_LEVEL_DEAD_BAND), EK_LEVEL_DEAD_BAND);
    state->gain = ek_smaller(ek_larger(wanted, EK_LEVEL_MIN_GAIN), EK_LEVEL_MAX_GAIN);
}

/* The amplitude gain for a frame. */
EK_INLINE float ek_level_gain(ek_level *state, const float *spectrum)
{
    const float power = ek_sum_of_squares(spectrum + 2 * EK_LEVEL_FIRST_BIN, EK_N_FFT - 2 * EK_LEVEL_FIRST_BIN);
    const float now = ek_first(ek_to_db(ek_splat(power * EK_LEVEL_POWER_SCALE + 1e-20f)));
    if (now > EK_LEVEL_SILENCE) ek_level_update(state, now);
    return ek_first(ek_from_db(ek_splat(0.5f * state->gain)));
}

#endif
