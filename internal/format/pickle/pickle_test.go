package pickle

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func same(id Value) Value { return id }

func TestValues(t *testing.T) {
	for text, want := range map[string]Value{
		"\x80\x02J\xfe\xff\xff\xff": -2,
		"M\xff\xff":                 65535,
		"\x8a\x00":                  0,
		"\x8a\x02\x00\x80":          -32768,
		"\x8a\x09\x00\x00\x00\x00\x00\x00\x00\x00\x01": nil,
		"I12\n":                                12,
		"G\xbf\xf8\x00\x00\x00\x00\x00\x00":    -1.5,
		"U\x02abq\x07h\x07\x86":                &Object{Items: []Value{"ab", "ab"}},
		"](\x88Ne\x89a":                        &Object{Items: []Value{true, nil, false}},
		"}\x8c\x01kK\x01s":                     &Object{Entries: []Value{"k", 1}},
		"cbuiltins\nprint\nU\x02hi\x85RK\x03b": &Object{Callable: Global{"builtins", "print"}, Args: []Value{"hi"}, State: 3},
		"\x8c\x01m\x8c\x01C\x93)}\x92":         &Object{Callable: Global{"m", "C"}},
	} {
		got, rest, err := Decode([]byte(text+".rest"), same)
		if diff := cmp.Diff(want, got); err != nil || diff != "" || string(rest) != "rest" {
			t.Errorf("%q: %v, then %q: %s", text, err, rest, diff)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "EOF",
		"cno newline":                          "EOF",
		"\x8e\xff\xff\xff\xff\xff\xff\xff\x7f": "EOF",
		"\x8e\xff\xff\xff\xff\xff\xff\xff\xff": "EOF",
		".":                                    "too few values",
		"N(0t":                                 "too few values",
		"t":                                    "too few marks",
		"h\x01":                                "reference to nothing",
		"}(Nu":                                 "key with no value",
		"\xff":                                 "unknown opcode 0xff",
		strings.Repeat("N0", maxOpcodes):       "opcodes",
	} {
		if _, _, err := Decode([]byte(text), same); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: %v, want %s", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x80\x02}q\x00(U\x01acm\nC\nh\x00\x85R]K\x01abU\x01b\x8a\x01\xffQu."))
	f.Add([]byte("\x80\x04\x8c\x01m\x94\x8c\x01C\x93)}\x92\x8f(G\xbf\xf8\x00\x00\x00\x00\x00\x00I1\n\x90\x86.rest"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, rest, err := Decode(data, same)
		if read := len(data) - len(rest); err == nil && (read < 2 || data[read-1] != '.') {
			t.Fatalf("stopped after %d bytes, and not at a full stop", read)
		}
	})
}
