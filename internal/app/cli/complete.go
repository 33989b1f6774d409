package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stipple-ml/stipple/internal/app/bench"
	"github.com/stipple-ml/stipple/internal/app/recipe"
)

// addCompletion teaches the shell the arguments that each command's usage line names.
func addCompletion(root *cobra.Command) {
	for _, c := range root.Commands() {
		c.ValidArgsFunction = complete
	}
}

func complete(c *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	plain, settings := split(args)
	first := append(strings.Fields(c.Use), "")[1]
	switch {
	case first == "RUN...":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case len(plain) == 0 && first == "WORKLOAD":
		return starting(word, bench.Workloads()), cobra.ShellCompDirectiveNoFileComp
	case len(plain) == 0 && first == "[TASK]" && starting(word, recipe.Tasks()) != nil:
		return starting(word, recipe.Tasks()), cobra.ShellCompDirectiveNoFileComp
	case !strings.Contains(c.Use, "key=value"):
		return nil, cobra.ShellCompDirectiveDefault
	}

	// Where a file could come too, a word is a file's name until it has a dot or an equals sign.
	full := c.Args(c, args) == nil && (first == "[TASK]" || c.Args(c, append(slices.Clip(args), "file")) != nil)
	if !full && !strings.ContainsAny(word, ".=") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	source := ""
	if len(plain) > 0 && strings.HasPrefix(first, "CONFIG") {
		source = plain[0]
	}
	keys := recipe.Keys(source, settings, strings.HasPrefix(first, "MODEL"))

	var words []string
	key, _, hasValue := strings.Cut(word, "=")
	for _, choice := range keys[key] {
		words = append(words, key+"="+choice)
	}
	words = starting(word, words)
	if hasValue && words != nil {
		return words, cobra.ShellCompDirectiveNoFileComp
	}
	words = nextParts(word, keys)
	if words != nil {
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// nextParts completes keys up to their next dot, as a shell does paths.
func nextParts(word string, keys map[string][]string) (words []string) {
	for key := range keys {
		if rest, ok := strings.CutPrefix(key+"=", word); ok && rest != "" {
			words = append(words, word+rest[:strings.IndexAny(rest, ".=")+1])
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func starting(prefix string, words []string) (matches []string) {
	for _, word := range words {
		if strings.HasPrefix(word, prefix) {
			matches = append(matches, word)
		}
	}
	return matches
}
