package config

import (
	"math"
	"strings"

	"github.com/goccy/go-yaml/token"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// The limits on a config. go-yaml's time and memory grow with the square of several of them, so they are checked before it parses.
const (
	maxBytes     = 1 << 20 // also once its aliases are expanded
	maxBrackets  = 4096
	maxItems     = 1 << 17 // commas and dashes
	maxRescans   = 256     // on a line: for each tab and <<, the scanner may read the rest of it again
	maxDepth     = 50
	maxKeyBytes  = 1024 // of a dotted key, which the parser stores for each value
	maxBlockKeys = 5000 // outside braces
	maxKeys      = 1024 // in a section such as data, and as overrides; a table such as data.remap may have more
)

func (r *reader) checkText(text string) error {
	count := func(text, a, b string) int { return strings.Count(text, a) + strings.Count(text, b) }
	if len(text) > maxBytes || count(text, "[", "{") > maxBrackets || count(text, ",", "-") > maxItems {
		return fault.Input("%s is too large for a config: the limits are 1 MB, %d brackets, and %d commas and dashes",
			r.name, maxBrackets, maxItems)
	}
	for i, line := range strings.Split(text, "\n") {
		if count(line, "\t", "<<") > maxRescans {
			return fault.Input("%s: the line has over %d tabs or <<: remove some", r.origin(i+1), maxRescans)
		}
	}
	return nil
}

// A level is a key, dash, bracket, tag or anchor that the tokens after it lie within.
type level struct {
	column, keyBytes int
	bracket          bool
}

// checkTokens follows the nesting closely enough to bound it.
func (r *reader) checkTokens(tokens token.Tokens) error {
	levels, brackets, blockKeys := []level{{}}, 0, 0
	closeWhile := func(ends func(level) bool) {
		for len(levels) > 1 && !levels[len(levels)-1].bracket && ends(levels[len(levels)-1]) {
			levels = levels[:len(levels)-1]
		}
	}
	for i, t := range tokens {
		next := level{column: t.Position.Column}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			next.bracket = true
			brackets++
		case token.SequenceEndType, token.MappingEndType, token.CollectEntryType:
			closeWhile(func(level) bool { return true })
			if t.Type != token.CollectEntryType && brackets > 0 {
				levels, brackets = levels[:len(levels)-1], brackets-1
			}
			continue
		case token.TagType, token.AnchorType:
			next.column = math.MaxInt // the next key or dash ends it
		case token.MappingValueType, token.MappingKeyType, token.SequenceEntryType, token.DocumentHeaderType:
			if key := tokens[max(i-1, 0)]; t.Type == token.MappingValueType {
				next = level{column: key.Position.Column, keyBytes: len(key.Value)}
			}
			if brackets == 0 {
				// A list may stand in the column of its key.
				closeWhile(func(l level) bool {
					return l.column > next.column || l.column == next.column && (l.keyBytes == 0 || t.Type != token.SequenceEntryType)
				})
			}
			if brackets == 0 && t.Type != token.SequenceEntryType {
				blockKeys++
			}
		default:
			continue
		}
		levels = append(levels, next)
		keyBytes := 0
		for _, l := range levels {
			keyBytes += l.keyBytes
		}
		switch line := t.Position.Line; {
		case len(levels) > maxDepth+1:
			return fault.Input("%s: settings are nested more than %d deep", r.origin(line), maxDepth)
		case keyBytes > maxKeyBytes:
			return fault.Input("%s: the key is over %d bytes long, with its sections", r.origin(line), maxKeyBytes)
		case blockKeys > maxBlockKeys:
			return fault.Input("%s: the config has over %d keys: write a long table in braces, as in remap: {1: 1, 2: 1}", r.origin(line), maxBlockKeys)
		}
	}
	return nil
}
