package strictjson

import (
	"cmp"
	"strconv"
	"strings"
)

// CanonicalNumber spells 9.90, 9.9 and 0.99E1 alike, as 99e-1. It works on the text,
// as a float64 would confuse long numbers. One whose exponent is past 32 bits stays as it is.
//
// The keys in journals are made from this spelling, so no release may change it.
func CanonicalNumber(number string) string {
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(cmp.Or(power, "0"), 10, 32)
	if err != nil {
		return number
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	sign := strings.TrimSuffix(mantissa, unsigned)
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return "0"
	}
	return sign + strings.TrimLeft(digits, "0") + "e" + strconv.FormatInt(exponent+int64(len(whole)-len(digits)), 10)
}

// Decimal is [CanonicalNumber] for people to read, as in 9.9. It keeps an exponent
// only to spare very many zeros.
func Decimal(number string) string {
	const maxZeros = 64
	number = CanonicalNumber(number)
	unsigned := strings.TrimPrefix(number, "-")
	sign := strings.TrimSuffix(number, unsigned)
	digits, power, _ := strings.Cut(unsigned, "e")
	exponent, err := strconv.Atoi(power)
	point := len(digits) + exponent // how many digits come before the decimal point
	switch {
	case err != nil || exponent > maxZeros || point < -maxZeros:
		return number
	case exponent >= 0:
		return sign + digits + strings.Repeat("0", exponent)
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	default:
		return sign + "0." + strings.Repeat("0", -point) + digits
	}
}
