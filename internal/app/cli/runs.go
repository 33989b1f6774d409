package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/runlog/compare"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/report"
)

const runsHelp = "RUN is a run folder, or a folder of them."

// findRuns warns of those whose records are damaged.
func findRuns(c *cobra.Command, paths []string, find func([]string) (*history.Collection, error)) (*history.Collection, error) {
	found, err := find(paths)
	if err != nil {
		return nil, err
	}
	out := console.New(c.ErrOrStderr())
	for _, r := range found.Runs {
		for _, loss := range r.Damage() {
			out.Logf("warning: %s: %s", r.Name, loss)
		}
	}
	return found, nil
}

func compareCommand() *cobra.Command {
	var asCSV bool
	c := &cobra.Command{
		Use:   "compare RUN... [--csv]",
		Short: "Compare runs: the settings that differ, and their best metrics",
		Long: `Show the settings that differ between runs, and each run's metrics at its best step.
Runs that differ only in seed or fold also get their mean and standard deviation.
` + runsHelp,
		Example: "  stipple compare runs\n  stipple compare runs/fold-* --csv > folds.csv",
		Args:    cobra.MinimumNArgs(1), DisableFlagsInUseLine: true,
		RunE: func(c *cobra.Command, args []string) error {
			found, err := findRuns(c, args, history.Find)
			if err != nil {
				return err
			}
			if asCSV {
				return compare.Runs(found.Runs).WriteCSV(c.OutOrStdout())
			}
			return compare.Runs(found.Runs).WriteText(c.OutOrStdout())
		},
	}
	c.Flags().BoolVar(&asCSV, "csv", false, "print CSV, with every metric")
	return c
}

func viewCommand() *cobra.Command {
	var port uint16
	c := &cobra.Command{
		Use:     "view RUN... [--port N]",
		Short:   "Follow runs, and look at their errors, in a live dashboard",
		Long:    "Print the address of a dashboard, and serve it to this machine only, until Ctrl-C.\n" + runsHelp + " It may also be the --out of predict or eval.",
		Example: "  stipple view runs\n  stipple view runs/first runs/second --port 8080",
		Args:    cobra.MinimumNArgs(1), DisableFlagsInUseLine: true,
		RunE: func(c *cobra.Command, args []string) error {
			found, err := findRuns(c, args, history.Watch)
			if err != nil {
				return err
			}
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil && !c.Flags().Changed("port") {
				listener, err = net.Listen("tcp", "127.0.0.1:0")
			}
			if err != nil {
				return fault.Input("cannot serve on port %d (%w): choose another --port, or 0 for any", port, err)
			}
			fmt.Fprintf(c.OutOrStdout(), "http://%s/\n", listener.Addr())
			fmt.Fprintln(c.ErrOrStderr(), "Open that address in a browser. Ctrl-C stops the dashboard, and no run.")
			inspector := &inference.Inspector{}
			defer inspector.Close()
			return report.Serve(c.Context(), listener, found, inspector)
		},
	}
	c.Flags().Uint16Var(&port, "port", 7847, "the port on 127.0.0.1; 0 takes any that is free")
	return c
}
