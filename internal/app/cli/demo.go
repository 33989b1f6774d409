package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stipple-ml/stipple/internal/app/demo"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

func demoCommand() *cobra.Command {
	var out string
	c := command(&cobra.Command{
		Use:   "demo [TASK] [key=value...] [--out DIR]",
		Short: "Draw synthetic data, then train, predict and report",
		Long: "Draw synthetic data, then train, predict and report. It takes a minute or two.\n" +
			"Tasks: " + strings.Join(recipe.Tasks(), ", ") + ". The first is the default.",
		Example: "  stipple demo\n  stipple demo stereo threads=4",
	}, 0, 1, func(c *cobra.Command, plain, settings []string) error {
		usual := recipe.Tasks()[0]
		task, dir, hint := append(plain, usual)[0], "stipple-demo", ""
		if task != usual {
			dir += "-" + task
			hint = " task=" + task
		}
		dir = cmp.Or(out, dir)
		e, err := demo.Run(c.Context(), task, dir, settings, c.ErrOrStderr())
		if err == nil {
			err = printEvaluation(c.OutOrStdout(), e)
		}
		if err == nil {
			fmt.Fprintf(c.ErrOrStderr(), "\nLook at %s and the pictures in %s.\nFor your own images, "+
				"lay out a folder like %s and run:\n\n  stipple train YOUR-FOLDER%s --out runs/first\n",
				filepath.Join(dir, "run", runfolder.Report), filepath.Join(dir, "predictions", runfolder.Previews),
				filepath.Join(dir, "data"), hint)
		}
		return err
	})
	c.Flags().StringVarP(&out, "out", "o", "",
		"the folder for the data, the run and the predictions (stipple-demo, or stipple-demo-TASK)")
	return c
}
