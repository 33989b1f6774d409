package compat_test

import (
	"regexp"
	"strings"
	"testing"
)

var (
	subcommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?\n)\n`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  .*?(?:\(default (.*)\))?$`)
)

func TestCommandsAndFlagsStay(t *testing.T) {
	l := list{}
	addCommand(t, l)
	l.check(t, "commands.txt")
}

// addCommand lists what a command's help shows, and then its subcommands.
func addCommand(t *testing.T, l list, words ...string) {
	name := strings.Join(append([]string{"stipple"}, words...), "/")
	stdout, _ := run(t, "", append(words, "--help")...)
	help := string(stdout)
	l.add(name, "command")
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		short, long, takesValue, byDefault := match[1], match[2], match[3] != "", match[4]
		if takesValue {
			l.add(name, "%s VALUE", long)
		} else {
			l.add(name, "%s", long)
		}
		if short != "" {
			l.add(name, "%s is %s", long, short)
		}
		if byDefault != "" {
			l.add(name, "%s defaults to %s", long, byDefault)
		}
	}
	if match := subcommands.FindStringSubmatch(help); match != nil {
		for line := range strings.Lines(match[1]) {
			addCommand(t, l, append(words, strings.Fields(line)[0])...)
		}
	}
}
