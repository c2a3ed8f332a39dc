/* FastEnhancer's float stages: the compressed spectrum goes into the network, and its complex mask comes out.
   The includer defines EK_COMPRESSION and EK_POWER_FLOOR. They keep no state. */
#ifndef EK_ENDS_COMPLEX_MASK_H
#define EK_ENDS_COMPLEX_MASK_H

#include "../port.h"
#include "../power.h"

#define EK_NETWORK_BINS (EK_N_FFT / 2)

EK_INLINE void ek_ends_init(float *state) { (void)state; }

EK_INLINE void ek_front(float *state, const float *spectrum, float gain, const ek_port features)
{
    (void)state;
    EK_ROLLED for (int bin = 0; bin < EK_NETWORK_BINS; bin += EK_LANES) {
        const ek_split x = ek_split_scale(ek_load_split(spectrum + 2 * bin), ek_splat(gain));
        const ek_vf power = ek_maximum(ek_split_power(x), ek_splat(EK_POWER_FLOOR));
        ek_port_write_split(features, bin, ek_split_scale(x, ek_pow(power, (EK_COMPRESSION - 1.0f) / 2)));
    }
}

/* Masking the compressed spectrum and expanding the product is the same as expanding the mask alone. */
EK_INLINE void ek_back(float *state, float *spectrum, float dry, const ek_port mask)
{
    (void)state;
    EK_ROLLED for (int bin = 0; bin < EK_NETWORK_BINS; bin += EK_LANES) {
        ek_split gain = ek_port_read_split(mask, bin);
        const ek_vf power = ek_add_n(ek_split_power(gain), 1e-8f);
        gain = ek_split_scale(gain, ek_mul_n(ek_pow(power, (1.0f / EK_COMPRESSION - 1.0f) / 2), 1.0f - dry));
        gain.val[0] = ek_add_n(gain.val[0], dry);
        ek_store_split(spectrum + 2 * bin, ek_split_mul(ek_load_split(spectrum + 2 * bin), gain));
    }
    spectrum[2 * EK_NETWORK_BINS] *= dry;
    spectrum[2 * EK_NETWORK_BINS + 1] *= dry;
}

#endif
