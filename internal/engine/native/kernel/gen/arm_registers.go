package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A line is an instruction or a label, with virtual registers among its operands.
type line struct {
	format   string
	operands []any
	bits     uint32 // of an [encoding]
}

// A target is a label among the operands.
type target string

// lastUses is liveness analysis: for each virtual register, the line after which it is free. One
// that enters a loop lasts to the loop's end.
func lastUses(lines []line) map[any]int {
	first, last := map[any]int{}, map[any]int{}
	for i, l := range lines {
		for _, operand := range l.operands {
			top, seen := first[operand]
			last[operand] = i
			if !seen {
				first[operand] = i
			}
			if _, isTarget := operand.(target); isTarget && seen && !strings.HasSuffix(l.format, ":") {
				for other := range last {
					if first[other] < top && last[other] > top {
						last[other] = i
					}
				}
			}
		}
	}
	return last
}

// assemble allocates registers by linear scan, and prints the lines.
func assemble(lines []line) (string, error) {
	// These say up to which line each real register is busy. Go keeps the words from R27 on,
	// the linker R16 and R17, and some systems R18.
	words, vectors := slices.Repeat([]int{-1}, 27), slices.Repeat([]int{-1}, 32)
	words[16], words[17], words[18] = len(lines), len(lines), len(lines)
	last, numbers := lastUses(lines), map[any]int{}

	var text strings.Builder
	for i, l := range lines {
		operands := slices.Clone(l.operands)
		for j, operand := range operands {
			file := vectors
			if _, isWord := operand.(word); isWord {
				file = words
			} else if _, isVector := operand.(vector); !isVector {
				continue
			}
			if _, placed := numbers[operand]; !placed {
				// A result takes the place of an operand that ends here, which makes most copies vanish.
				number := slices.Index(file, i)
				if number < 0 {
					number = slices.IndexFunc(file, func(busy int) bool { return busy < i })
				}
				if number < 0 {
					return "", errors.New("there are not enough registers")
				}
				numbers[operand], file[number] = number, last[operand]
			}
			operands[j] = numbers[operand]
		}
		text.WriteString(l.print(operands))
	}
	return text.String(), nil
}

func (l line) print(operands []any) string {
	text := fmt.Sprintf(l.format, operands...)
	switch {
	case l.bits != 0:
		for i, number := range operands {
			l.bits |= uint32(number.(int)) << []int{0, 5, 16}[i]
		}
		return fmt.Sprintf("\tWORD $%#08x // %s\n", l.bits, text)
	case strings.HasSuffix(text, ":"):
		return "\n" + text + "\n"
	case l.format == moveVector && operands[0] == operands[1]:
		return ""
	}
	return "\t" + text + "\n"
}
