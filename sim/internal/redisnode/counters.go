package redisnode

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

const (
	errNotFloat  = "ERR value is not a valid float"
	errNotFinite = "ERR increment would produce NaN or Infinity"
)

// increment serves INCR, DECR, INCRBY and DECRBY.
func increment(c *call, args []string) {
	by, ok := int64(1), true
	if len(args) == 3 {
		by, ok = parseInt(args[2])
	}
	if !ok {
		c.fail(errNotInteger)
		return
	}
	if c.command.name[0] == 'd' {
		if by == math.MinInt64 {
			c.fail("ERR decrement would overflow")
			return
		}
		by = -by
	}
	if v, ok := c.counter(args[1]); ok {
		if v.Text, ok = c.addInteger(v.Text, by, errNotInteger); ok {
			c.node.write(Change{Key: args[1], Value: v})
		}
	}
}

func incrementByFloat(c *call, args []string) {
	v, ok := c.counter(args[1])
	if !ok {
		return
	}
	by, ok := parseLongDouble(args[2])
	if !ok {
		c.fail(errNotFloat)
	} else if v.Text, ok = c.addFloat(v.Text, by, errNotFloat); ok {
		c.node.write(Change{Key: args[1], Value: v})
	}
}

// counter returns a copy of a string key to change, or replies with an error.
func (c *call) counter(key string) (*Value, bool) {
	old, ok := c.typed(key, "string")
	if old == nil {
		return &Value{Type: "string", Text: "0"}, ok
	}
	return new(*old), true
}

// addInteger replies with the sum and returns it, or replies with an error.
func (c *call) addInteger(text string, by int64, errMalformed string) (string, bool) {
	n, ok := parseInt(text)
	if !ok {
		c.fail(errMalformed)
		return "", false
	}
	if by > 0 && n > math.MaxInt64-by || by < 0 && n < math.MinInt64-by {
		c.fail("ERR increment or decrement would overflow")
		return "", false
	}
	c.integer(n + by)
	return strconv.FormatInt(n+by, 10), true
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
