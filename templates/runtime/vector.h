/* Float arithmetic on EK_LANES values at once: four with Helium, one elsewhere. The audio stages are written once
   against these operations. Where a function takes `count`, only the first min(count, EK_LANES) lanes touch memory.

   ek_vf is a vector of floats, and ek_vi one of int32_t. The two versions in vector/ give the same bits:
     ek_splat(x)                                       x in every lane
     ek_add, ek_sub, ek_mul, ek_maximum, ek_minimum    lane by lane; with the suffix _n, the last argument is a float
     ek_mul_add(a, b, c), ek_sub_mul(c, a, b)          a * b + c and c - a * b, rounded once
     ek_first(a), ek_add_lanes(sum, a)                 the first lane, and `sum` plus each lane in turn
     ek_bits(a), ek_from_bits(a)                       the bits of floats as integers, and back
     ek_float(a), ek_round(a)                          integers to floats, and floats to the nearest integers
     ek_exponent(bits, origin)                         the binary exponent of a float, relative to the float `origin`
     ek_add_exponent(bits, by), ek_sub_exponent        multiply or divide a float by 2 to the power `by`
     ek_load(from, count), ek_store(to, value, count)  with the suffix _s8 or _s16, memory holds saturated integers
     ek_load_split(from), ek_store_split(to, value)    EK_LANES complex values, with the two parts in two vectors */
#ifndef EK_VECTOR_H
#define EK_VECTOR_H

#include "rounding.h"
#include "saturate.h"

EK_INLINE float ek_larger(float a, float b)
{
    return a > b ? a : b;
}

EK_INLINE float ek_smaller(float a, float b)
{
    return a < b ? a : b;
}

#if EK_HELIUM_FLOAT
#include "vector/helium.h"
#else
#include "vector/scalar.h"
#endif

/* Visits `total` values a vector at a time; `count` is for the loads and stores of the vector at `i`. */
#define EK_EACH(total, i, count) \
    EK_ROLLED for (int i = 0, count; count = EK_COUNT(total, i), (void)count, i < (total); i += EK_LANES)

/* Gives the sum of `total` values of `a`. If `weighted` is 1, each is multiplied by its value of `b`.
   The order of a sum decides how it rounds. So with any number of lanes, every fourth term is summed first. */
EK_INLINE float ek_ordered_sum(const float *a, const float *b, const int weighted, const int total)
{
    float result = -0.0f; /* unlike +0, this costs no addition */
    EK_ROLLED for (int lane = 0; lane < 4; lane += EK_LANES) {
        ek_vf sum = ek_splat(0.0f);
        EK_ROLLED for (int i = lane; i < total; i += 4) {
            const ek_vf x = ek_load(a + i, EK_COUNT(total, i));
            sum = weighted ? ek_mul_add(x, ek_load(b + i, EK_COUNT(total, i)), sum) : ek_add(sum, x);
        }
        result = ek_add_lanes(result, sum);
    }
    return result;
}

/* Gives the sum of `total` `values`. */
EK_INLINE float ek_sum(const float *values, const int total)
{
    return ek_ordered_sum(values, values, 0, total);
}

/* Gives the dot product of `total` values of `a` and `b`. */
EK_INLINE float ek_dot(const float *a, const float *b, const int total)
{
    return ek_ordered_sum(a, b, 1, total);
}

/* Gives the sum of the squares of `total` `values`. */
EK_INLINE float ek_sum_of_squares(const float *values, const int total)
{
    return ek_dot(values, values, total);
}

/* Gives the squared magnitudes of `z`. */
EK_INLINE ek_vf ek_split_power(ek_split z)
{
    return ek_mul_add(z.val[0], z.val[0], ek_mul(z.val[1], z.val[1]));
}

/* Gives `z` times the real factors `by`. */
EK_INLINE ek_split ek_split_scale(ek_split z, ek_vf by)
{
    z.val[0] = ek_mul(z.val[0], by);
    z.val[1] = ek_mul(z.val[1], by);
    return z;
}

/* Gives the complex products of `a` and `b`. */
EK_INLINE ek_split ek_split_mul(ek_split a, ek_split b)
{
    ek_split product;
    product.val[0] = ek_sub_mul(ek_mul(a.val[0], b.val[0]), a.val[1], b.val[1]);
    product.val[1] = ek_mul_add(a.val[0], b.val[1], ek_mul(a.val[1], b.val[0]));
    return product;
}

#endif
