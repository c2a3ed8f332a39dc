/* A real FFT of EK_N_FFT points, through a complex Stockham FFT of half as many in radices 4, 5, 3 and 2.

   The including file defines EK_N_FFT, a multiple of 16, and the number of passes of each radix: EK_PASSES_4,
   EK_PASSES_5, EK_PASSES_3 and EK_PASSES_2. The last is 0 or 1, and there are at least two passes in all.
   Every `roots` argument is the twiddle factors exp(-2 pi i k / EK_N_FFT) for k < EK_FFT_ROOTS.
   Every buffer holds EK_N_FFT + 2 floats, as (real, imaginary) pairs. */
#ifndef EK_FFT_H
#define EK_FFT_H

#include "complex.h"

#define EK_FFT_HALF (EK_N_FFT / 2)
#define EK_FFT_PASSES (EK_PASSES_4 + EK_PASSES_5 + EK_PASSES_3 + EK_PASSES_2)
#define EK_FFT_ROOTS (EK_N_FFT / (EK_PASSES_3 ? 3 : 4) + 2)

/* Replaces the first `radix` values of `z` by their discrete Fourier transform. */
EK_INLINE void ek_butterfly(ek_vc *z, const int radix)
{
    if (radix == 2) {
        const ek_vc sum = ek_cadd(z[0], z[1]);
        z[1] = ek_csub(z[0], z[1]);
        z[0] = sum;
    } else if (radix == 3) {
        const ek_vc sum = ek_cadd(z[1], z[2]);
        const ek_vc odd = ek_cscale(ek_csub(z[1], z[2]), 0.8660254f);
        const ek_vc even = ek_csub(z[0], ek_cscale(sum, 0.5f));
        z[0] = ek_cadd(z[0], sum);
        z[1] = ek_csub_i(even, odd);
        z[2] = ek_cadd_i(even, odd);
    } else if (radix == 4) {
        const ek_vc sum02 = ek_cadd(z[0], z[2]);
        const ek_vc difference02 = ek_csub(z[0], z[2]);
        const ek_vc sum13 = ek_cadd(z[1], z[3]);
        const ek_vc difference13 = ek_csub(z[1], z[3]);
        z[0] = ek_cadd(sum02, sum13);
        z[1] = ek_csub_i(difference02, difference13);
        z[2] = ek_csub(sum02, sum13);
        z[3] = ek_cadd_i(difference02, difference13);
    } else {
        const float cos1 = 0.309017f;
        const float cos2 = -0.809017f;
        const float sin1 = 0.95105654f;
        const float sin2 = 0.58778524f;
        const ek_vc sum14 = ek_cadd(z[1], z[4]);
        const ek_vc difference14 = ek_csub(z[1], z[4]);
        const ek_vc sum23 = ek_cadd(z[2], z[3]);
        const ek_vc difference23 = ek_csub(z[2], z[3]);
        const ek_vc even1 = ek_cadd(z[0], ek_cadd(ek_cscale(sum14, cos1), ek_cscale(sum23, cos2)));
        const ek_vc even2 = ek_cadd(z[0], ek_cadd(ek_cscale(sum14, cos2), ek_cscale(sum23, cos1)));
        const ek_vc odd1 = ek_cadd(ek_cscale(difference14, sin1), ek_cscale(difference23, sin2));
        const ek_vc odd2 = ek_csub(ek_cscale(difference14, sin2), ek_cscale(difference23, sin1));
        z[0] = ek_cadd(z[0], ek_cadd(sum14, sum23));
        z[1] = ek_csub_i(even1, odd1);
        z[2] = ek_csub_i(even2, odd2);
        z[3] = ek_cadd_i(even2, odd2);
        z[4] = ek_cadd_i(even1, odd1);
    }
}

/* Does `statement` for k = first .. radix - 1, unrolled at every optimization level. */
#define EK_FOR_RADIX(first, statement) \
    do { \
        if (first < 1) { \
            const int k = 0; \
            statement; \
        } \
        if (first < 2) { \
            const int k = 1; \
            statement; \
        } \
        if (radix > 2) { \
            const int k = 2; \
            statement; \
        } \
        if (radix > 3) { \
            const int k = 3; \
            statement; \
        } \
        if (radix > 4) { \
            const int k = 4; \
            statement; \
        } \
    } while (0)

/* One pass of the FFT.
     x      the input
     y      receives the output
     radix  3, 4 or 5
     first  1 in the first pass, where the values of a vector belong to butterflies with different twiddle factors
     span   the product of the radices of the earlier passes */
EK_INLINE void ek_fft_pass(const float *x, float *y, const float *roots, const int radix, const int first, int span)
{
    const int part = 2 * EK_FFT_HALF / radix;
    const ek_spacing root_spacing = ek_apart(first ? 2 : 0);
    const ek_spacing output_spacing = ek_apart(radix);
    const int group = first ? EK_PAIRS : span;
    for (const float *end = x + part; x < end; roots += 4 * group) {
        ek_vc z[5];
        ek_vc twiddle[5];
        twiddle[1] = ek_cgather(roots, root_spacing);
        EK_FOR_RADIX(2, twiddle[k] = ek_cmul(twiddle[k / 2], twiddle[k - k / 2]));
        int left = group / EK_PAIRS;
        EK_ROLLED do {
            EK_FOR_RADIX(0, z[k] = ek_cload(x + k * part));
            ek_butterfly(z, radix);
            EK_FOR_RADIX(1, z[k] = ek_cmul(z[k], twiddle[k]));
            if (first) {
                EK_FOR_RADIX(0, ek_cscatter(y + 2 * k, output_spacing, z[k]));
            } else {
                EK_FOR_RADIX(0, ek_cstore(y + 2 * k * span, z[k]));
            }
            x += 2 * EK_PAIRS;
            if (!first) {
                y += 2 * EK_PAIRS;
            }
        } while (--left);
        y += 2 * (radix * group - (first ? 0 : span));
    }
}

/* The last pass, from `x` to `y`, with butterflies of size `radix`. Its twiddle factors are all 1. */
EK_INLINE void ek_fft_last_pass(const float *x, float *y, const int radix)
{
    const int part = 2 * EK_FFT_HALF / radix;
    EK_ROLLED for (int i = 0; i < part; i += 2 * EK_PAIRS) {
        ek_vc z[5];
        EK_FOR_RADIX(0, z[k] = ek_cload(x + i + k * part));
        ek_butterfly(z, radix);
        EK_FOR_RADIX(0, ek_cstore(y + i + k * part, z[k]));
    }
}

/* The complex FFT of `x`, with `y` as a second buffer.
   The result is in `y` after an odd number of passes, and in `x` after an even number. */
EK_FUNCTION void ek_fft(float *x, float *y, const float *roots)
{
    int span = 4;
    ek_fft_pass(x, y, roots, 4, 1, 1);
    EK_ROLLED for (int pass = 1; pass < EK_FFT_PASSES - 1; pass++) {
        float *const from = y;
        y = x;
        x = from;
        if (EK_PASSES_3 && pass >= EK_PASSES_4 + EK_PASSES_5) {
            ek_fft_pass(x, y, roots, 3, 0, span);
            span *= 3;
        } else if (EK_PASSES_5 && pass >= EK_PASSES_4) {
            ek_fft_pass(x, y, roots, 5, 0, span);
            span *= 5;
        } else {
            ek_fft_pass(x, y, roots, 4, 0, span);
            span *= 4;
        }
    }
    ek_fft_last_pass(y, x, EK_PASSES_2 ? 2 : EK_PASSES_3 ? 3 : EK_PASSES_5 ? 5 : 4);
}

/* The split step between a real FFT and the complex FFT of half the size. It reads `from` and writes `to`.
   With `sign` 1, it turns the complex FFT of a signal's sample pairs into twice the signal's spectrum.
   With `sign` -1, it turns a spectrum into twice that complex FFT in reverse order, whose forward FFT is the signal. */
EK_FUNCTION void ek_fft_split(const float *from, float *to, const float *roots, float sign)
{
    const ek_vc keep = ek_cparts(1.0f, sign);
    const ek_vc flip = ek_cparts(1.0f, -sign);
    const ek_vc conjugate = ek_cparts(1.0f, -1.0f);
    const ek_spacing downwards = ek_downwards();
    EK_ROLLED for (int low = 0; low <= EK_FFT_HALF; low += 2 * EK_PAIRS) {
        const int high = EK_N_FFT - low - 2 * (EK_PAIRS - 1);
        const ek_vc a = ek_cscale_parts(ek_cload(from + low), keep);
        const ek_vc b = ek_cscale_parts(ek_cgather(from + high, downwards), flip);
        const ek_vc even = ek_cadd(a, b);
        const ek_vc odd = ek_cmul(ek_cscale(ek_csub(a, b), sign), ek_cload(roots + low));
        ek_cstore(to + low, ek_csub_i(even, odd));
        ek_cscatter(to + high, downwards, ek_cscale_parts(ek_cadd_i(even, odd), conjugate));
    }
}

#endif
