package redisnode

import (
	"math/big"
	"strings"
)

const (
	errNotFloat  = "ERR value is not a valid float"
	errNotFinite = "ERR increment would produce NaN or Infinity"
)

// miniredis adds floats with 128 bits, and so prints other digits than Redis. These two are ours.

func incrementByFloat(c *call, args []string) {
	old, ok := c.typed(args[1], "string")
	if !ok {
		return
	}
	v := &Value{Type: "string", Text: "0"}
	if old != nil {
		*v = *old
	}
	by, ok := parseLongDouble(args[2])
	if !ok {
		c.fail(errNotFloat)
	} else if v.Text, ok = c.addFloat(v.Text, by, errNotFloat); ok {
		c.node.write(Change{Key: args[1], Value: v})
	}
}

func hashIncrementByFloat(c *call, args []string) {
	by, ok := parseLongDouble(args[3])
	if !ok {
		c.fail(errNotFloat)
	} else if by.IsInf() {
		c.fail("ERR value is NaN or Infinity")
	} else if hash, ok := c.typed(args[1], "hash"); ok {
		if sum, ok := c.addFloat(hash.fieldOr(args[2], "0"), by, "ERR hash value is not a float"); ok {
			v := cloneHash(hash)
			v.setField(args[2], sum)
			c.node.write(Change{Key: args[1], Value: v})
		}
	}
}

// addFloat replies with the sum and returns it, or replies with an error.
func (c *call) addFloat(text string, by *big.Float, errMalformed string) (string, bool) {
	f, ok := parseLongDouble(text)
	if !ok {
		c.fail(errMalformed)
		return "", false
	}
	if f.IsInf() || by.IsInf() || f.Add(f, by).MantExp(nil) > longDoubleMaxExponent {
		c.fail(errNotFinite)
		return "", false
	}
	sum := strings.TrimSuffix(strings.TrimRight(f.Text('f', 17), "0"), ".")
	if sum == "-0" {
		sum = "0"
	}
	c.bulk(sum)
	return sum, true
}

// Redis adds floats as C's long double. These are its sizes on x86-64.
const (
	longDoublePrecision   = 64
	longDoubleMaxExponent = 16384
)

func parseLongDouble(text string) (*big.Float, bool) {
	f, _, err := big.ParseFloat(text, 10, longDoublePrecision, big.ToNearestEven)
	if err != nil {
		return nil, false
	}
	exponent := f.MantExp(nil)
	return f, max(exponent, -exponent) <= longDoubleMaxExponent
}
