#include "lib/jobs/quantile/probability.h"

#include "lib/base/numbers/decimal.h"
#include "lib/base/numbers/powers.h"
#include "lib/base/status.h"

int gp_probability_parse(const char *text, size_t length, struct gp_probability *probability)
{
    const bool is_percentage = length > 0 && text[length - 1] == '%';
    struct gp_decimal decimal;
    const bool is_number = gp_decimal_parse(text, length - is_percentage, '.', &decimal);
    decimal.exponent -= is_percentage && decimal.count > 0 ? 2 : 0;
    const bool is_one = decimal.count == 1 && decimal.digits[0] == '1' && decimal.exponent == 0;
    if (!is_number || (decimal.negative && decimal.count > 0) ||
        (decimal.count + decimal.exponent > 0 && !is_one)) {
        return GP_FAIL_USAGE("%s is not a probability from 0 to 1, or from 0%% to 100%%",
                             gp_quote(text, length).text);
    }
    if (-decimal.exponent > GP_PROBABILITY_LIMBS * GP_LIMB_DIGITS) {
        return GP_FAIL_USAGE("%s has more than %d decimal places", gp_quote(text, length).text,
                             GP_PROBABILITY_LIMBS * GP_LIMB_DIGITS);
    }
    decimal.negative = false;
    *probability = (struct gp_probability){.value = gp_decimal_value(&decimal), .limb_count = 1};
    for (int index = 0; index < decimal.count; index++) {
        const int place = index + 1 - decimal.count - decimal.exponent; /* 1 is the tenths */
        const int limb = place > 0 ? (place - 1) / GP_LIMB_DIGITS : 0;
        probability->limbs[limb] += (uint64_t)(decimal.digits[index] - '0') *
                                    gp_integer_powers[(limb + 1) * GP_LIMB_DIGITS - place];
        probability->limb_count = limb + 1;
    }
    return GP_OK;
}

int gp_probability_compare(const struct gp_probability *left, const struct gp_probability *right)
{
    for (int limb = 0; limb < GP_PROBABILITY_LIMBS; limb++) {
        if (left->limbs[limb] != right->limbs[limb]) {
            return left->limbs[limb] < right->limbs[limb] ? -1 : 1;
        }
    }
    return 0;
}

struct gp_mixed_number gp_probability_position(const struct gp_probability *probability,
                                               uint64_t factor, unsigned addend, unsigned divisor)
{
    gp_uint128 carry = 0;
    double tail = 0; /* what the later limbs leave, in units of the first */
    double tail_complement = 1;
    bool has_tail = false;
    for (int limb = probability->limb_count - 1; limb > 0; limb--) {
        carry += (gp_uint128)factor * probability->limbs[limb];
        const uint64_t digits = (uint64_t)(carry % GP_LIMB_BASE);
        tail = ((double)digits + tail) / GP_LIMB_BASE;
        tail_complement = ((double)(GP_LIMB_BASE - 1 - digits) + tail_complement) / GP_LIMB_BASE;
        has_tail = has_tail || digits > 0;
        carry /= GP_LIMB_BASE;
    }
    carry += (gp_uint128)factor * probability->limbs[0] + addend * GP_LIMB_BASE;
    const uint64_t unit = divisor * GP_LIMB_BASE;
    const uint64_t whole = (uint64_t)(carry / unit);
    const uint64_t fraction = (uint64_t)(carry - (gp_uint128)whole * unit);
    return (struct gp_mixed_number){whole, fraction == 0 && !has_tail, (double)fraction + tail,
                                    (double)(unit - 1 - fraction) + tail_complement};
}
