package redisnode

// matchGlob matches bytes against a pattern of KEYS or PSUBSCRIBE. Unlike path.Match, it gives
// slashes no meaning and accepts every pattern.
func matchGlob(pattern, text string) bool {
	if text == "" {
		return pattern == "" // in Redis not even a star matches the empty name
	}
	var afterStar, retry string // where to go on if the last star must swallow one more byte
	for text != "" {
		if pattern != "" && pattern[0] == '*' {
			pattern = pattern[1:]
			afterStar, retry = pattern, text
		} else if rest, ok := matchByte(pattern, text[0]); ok {
			pattern, text = rest, text[1:]
		} else if retry != "" {
			retry = retry[1:]
			pattern, text = afterStar, retry
		} else {
			return false
		}
	}
	for pattern != "" && pattern[0] == '*' {
		pattern = pattern[1:]
	}
	return pattern == ""
}

// matchByte matches b against the first element of a pattern, and returns the elements after it.
func matchByte(pattern string, b byte) (rest string, ok bool) {
	switch {
	case pattern == "":
		return "", false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == b
	}
	return pattern[1:], pattern[0] == b
}

func matchClass(class string, b byte) (rest string, ok bool) {
	negated := class != "" && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for class != "" {
		switch {
		case class[0] == '\\' && len(class) > 1:
			ok, class = ok || class[1] == b, class[2:]
		case class[0] == ']':
			return class[1:], ok != negated
		case len(class) > 2 && class[1] == '-':
			ok, class = ok || min(class[0], class[2]) <= b && b <= max(class[0], class[2]), class[3:]
		default:
			ok, class = ok || class[0] == b, class[1:]
		}
	}
	return "", ok != negated
}

// Matches reports whether a subscriber to the pattern gets m.
func (m Message) Matches(pattern string) bool { return !m.Sharded && matchGlob(pattern, m.Channel) }
