package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/stipple-ml/stipple/internal/app/convert"
	"github.com/stipple-ml/stipple/internal/app/crossval"
	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

var settingPattern = regexp.MustCompile(`^[\pL\pN_.-]*=`)

// split tells key=value settings from other arguments. A file that exists is never a setting.
func split(args []string) (plain, settings []string) {
	for _, arg := range args {
		if _, err := os.Lstat(arg); err != nil && settingPattern.MatchString(arg) {
			settings = append(settings, arg)
		} else {
			plain = append(plain, arg)
		}
	}
	return plain, settings
}

// command declares one that takes from least to most plain arguments, and any settings.
func command(c *cobra.Command, least, most int, do func(c *cobra.Command, plain, settings []string) error) *cobra.Command {
	c.DisableFlagsInUseLine = true
	c.Args = func(c *cobra.Command, args []string) error {
		if plain, _ := split(args); len(plain) > most {
			return fmt.Errorf("did not expect %q (settings are written key=value). Usage: %s", plain[most], c.UseLine())
		} else if len(plain) < least {
			return fmt.Errorf("an argument is missing. Usage: %s", c.UseLine())
		}
		return nil
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		plain, settings := split(args)
		return do(c, plain, settings)
	}
	return c
}

func trainCommand() *cobra.Command {
	var out string
	var folds int
	c := command(&cobra.Command{
		Use:   "train CONFIG|DATA|RUN [key=value...] [--folds N] --out RUN",
		Short: "Train a model; the same command again resumes",
		Long: `Train a model from a config file, or from a data folder or CSV manifest with planned settings.
The same command again resumes the run, and so does: stipple train RUN.
It prints the path of the model. SIGINT, SIGTERM and SIGHUP save a checkpoint first.
With --folds, it cross-validates: the folder gets a run for each fold and their out-of-fold results, and serves as an ensemble.

Settings are written key=value. The usual ones are task, train.steps, train.epochs, train.max_time, train.batch,
optim.lr, data.crop, model.name and threads. docs/config.md lists all, as does the config.yaml of any run.`,
		Example: `  stipple train my-data --out runs/first
  stipple train config.yaml data.root=my-data optim.lr=1e-3 --out runs/second
  stipple train runs/second train.steps=5000
  stipple train my-scans --folds 5 --out runs/cv`,
	}, 1, 1, func(c *cobra.Command, plain, settings []string) error {
		o := training.Options{Source: plain[0], Overrides: settings, Out: out, Messages: c.ErrOrStderr()}
		if c.Flags().Changed("folds") || runfolder.HoldsFolds(o.Source) {
			return crossValidate(c, o, folds)
		}
		result, err := training.Train(c.Context(), o)
		if err == nil && result.RankZero {
			_, err = fmt.Fprintln(c.OutOrStdout(), result.Model)
		}
		return err
	})
	c.Flags().StringVarP(&out, "out", "o", "", "the run folder")
	c.Flags().IntVar(&folds, "folds", 0, "cross-validate with `N` folds")
	return c
}

func crossValidate(c *cobra.Command, o training.Options, folds int) error {
	summary, err := crossval.Run(c.Context(), o, folds)
	if summary == nil {
		return err
	}
	_ = printEvaluation(c.ErrOrStderr(), summary.Evaluation) // the folder has it too
	_, failure := fmt.Fprintln(c.OutOrStdout(), summary.Dir)
	return cmp.Or(err, failure)
}

const modelHelp = "MODEL is a run folder (its best weights), RUN@last, RUN@ema, a checkpoint or a model.safetensors;\n" +
	"ready:NAME, which stipple models lists; or hf:OWNER/NAME, on the Hugging Face Hub."

func predictCommand() *cobra.Command {
	var out string
	c := command(&cobra.Command{
		Use:   "predict MODEL[,MODEL...] INPUT... [key=value...] --out DIR",
		Short: "Predict for image files or folders",
		Long: "Write DIR/<name>.<ext> for each input, on its own grid, and pictures to DIR/previews.\n" +
			"Several models are averaged, and so are the folds in the folder of a cross-validation.\n" + modelHelp,
		Example: "  stipple predict runs/first new-images predict.flip=true --out predictions",
	}, 2, 1<<30, func(c *cobra.Command, plain, settings []string) error {
		defer debug.SetGCPercent(debug.SetGCPercent(25)) // a large image leaves little room for garbage
		return inference.Predict(c.Context(), inference.Options{
			Model: plain[0], Inputs: plain[1:], Overrides: settings, Out: out, Messages: c.ErrOrStderr(),
		})
	})
	c.Flags().StringVarP(&out, "out", "o", "", "the folder for the predictions")
	_ = c.MarkFlagRequired("out") // fails only for an unknown flag
	return c
}

// pipeCommand is how the Python package predicts. It is hidden, and so no promise.
func pipeCommand() *cobra.Command {
	return command(&cobra.Command{Use: "pipe MODEL[,MODEL...] [key=value...]", Hidden: true}, 1, 1,
		func(c *cobra.Command, plain, settings []string) error {
			signal.Reset(syscall.SIGTERM, syscall.SIGHUP) // there is nothing to save, and a read cannot be cancelled
			return inference.Pipe(c.Context(), plain[0], settings, c.InOrStdin(), c.OutOrStdout())
		})
}

func evalCommand() *cobra.Command {
	var u inference.Options
	var asJSON bool
	c := command(&cobra.Command{
		Use:   "eval MODEL[,MODEL...] [DATA] [key=value...] [--json] [--out DIR] [--predictions DIR]",
		Short: "Score a model, or any tool's predictions, on labelled data",
		Long: "Score on DATA/val, or on DATA itself if it has no val part. With --predictions, MODEL may be left out.\n" +
			"Without DATA, score on the held-out or validation samples of MODEL's run; set data.root if they have moved.\n" +
			"Several models, or the folds of a cross-validation, are an ensemble; without DATA, each sample is predicted by those that held it out.\n" + modelHelp,
		Example: "  stipple eval runs/first\n  stipple eval runs/first my-data --json\n  stipple eval my-data --predictions their-results",
	}, 1, 2, func(c *cobra.Command, plain, settings []string) error {
		u.Inputs, u.Overrides, u.Messages = plain[len(plain)-1:], settings, c.ErrOrStderr()
		if path, _ := recipe.SplitSpec(plain[0]); len(plain) == 2 || u.Predictions == "" || runfolder.IsRun(path) || runfolder.HoldsFolds(path) {
			u.Model, u.Inputs = plain[0], plain[1:]
		}
		e, err := inference.Evaluate(c.Context(), u)
		switch {
		case e == nil:
			return err
		case asJSON:
			return cmp.Or(printJSON(c.OutOrStdout(), e), err)
		}
		return cmp.Or(printEvaluation(c.OutOrStdout(), e), err)
	})
	c.Flags().StringVarP(&u.Out, "out", "o", "", "a folder for predictions, metrics by sample and tables")
	c.Flags().StringVar(&u.Predictions, "predictions", "", "a folder of predictions to score, named as the samples are")
	c.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return c
}

func checkCommand() *cobra.Command {
	var sheet string
	c := command(&cobra.Command{
		Use:     "check CONFIG|DATA [key=value...] [--out FILE]",
		Short:   "List every problem in the data, and show the plan",
		Example: "  stipple check my-data",
	}, 1, 1, func(c *cobra.Command, plain, settings []string) error {
		if filepath.Ext(sheet) != ".png" {
			sheet = filepath.Join(sheet, defaultSheet)
		}
		defer debug.SetGCPercent(debug.SetGCPercent(25)) // a large scan leaves little room for garbage
		return training.CheckData(c.Context(), plain[0], settings, sheet, c.OutOrStdout())
	})
	c.Flags().StringVarP(&sheet, "out", "o", defaultSheet, "the contact sheet: a .png file, or a folder for it")
	return c
}

const defaultSheet = "stipple-check.png"

func importCommand() *cobra.Command {
	var i convert.Import
	c := command(&cobra.Command{
		Use:   "import WEIGHTS [CONFIG] [key=value...] [--rename OLD=NEW] --out MODEL",
		Short: "Make a model from weights that were trained in PyTorch",
		Long: "WEIGHTS is a safetensors file, a file from torch.save, or hf:OWNER/NAME. CONFIG describes the network and its input.\n" +
			"A checkpoint of QuickNAT, CroCo, CellViT, VIDAR or Taming's VQGAN needs none.",
		Example: "  stipple import crocostereo.pth --out stereo.safetensors\n  stipple import weights.pth config.yaml --rename backbone=encoder --out model.safetensors",
	}, 1, 2, func(c *cobra.Command, plain, settings []string) error {
		i.Weights, i.Overrides, i.Messages = plain[0], settings, c.ErrOrStderr()
		if len(plain) > 1 {
			i.Config = plain[1]
		}
		path, err := i.Run(c.Context())
		if err == nil {
			_, err = fmt.Fprintln(c.OutOrStdout(), path)
		}
		return err
	})
	c.Flags().StringToStringVar(&i.Rename, "rename", nil, "replace the start of tensor names, as `OLD=NEW`; may be repeated")
	c.Flags().StringSliceVar(&i.AllowUnused, "allow-unused", nil, "leave out the tensors under these `NAMES`, in which * is any text")
	c.Flags().StringVarP(&i.Out, "out", "o", "", "a .safetensors file, or a folder for one")
	_ = c.MarkFlagRequired("out") // fails only for an unknown flag
	return c
}

func inspectCommand() *cobra.Command {
	var asJSON bool
	var axes string
	c := &cobra.Command{
		Use:                   "inspect FILE [data.axes=AXES] [--json]",
		Short:                 "Describe an image, volume, file of annotations, model, checkpoint, file of weights or .pt2 network",
		Example:               "  stipple inspect scan.nii.gz --json",
		DisableFlagsInUseLine: true,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) == 2 {
				axes, _ = strings.CutPrefix(args[1], "data.axes=")
			}
			if len(args) == 0 || len(args) > 1 && args[len(args)-1] != "data.axes="+axes || len(args) > 2 {
				return fmt.Errorf("name one file. Usage: %s", c.UseLine())
			} else if axes != "" && imageio.CheckAxes(axes) != "" {
				return fmt.Errorf("data.axes %s", imageio.CheckAxes(axes))
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error {
			d, err := convert.Inspect(c.Context(), args[0], axes)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(c.OutOrStdout(), d)
			}
			if d.Summary != "" {
				_, err := fmt.Fprint(c.OutOrStdout(), console.Printable(d.Summary))
				return err
			}
			return printFields(c.OutOrStdout(), *d)
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return c
}

func doctorCommand() *cobra.Command {
	var test bool
	c := command(&cobra.Command{
		Use:     "doctor [key=value...]",
		Short:   "Show the engines, GPUs, MPI and codecs that were found",
		Example: "  stipple doctor engine=torch libtorch=/opt/libtorch",
	}, 0, 0, func(c *cobra.Command, _, settings []string) error {
		r, err := recipe.FromSettings(settings...)
		if err != nil {
			return err
		}
		findings, err := platform.Doctor(r.Config, test)
		table := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
		if test {
			fmt.Fprintf(table, "stipple\t%s\n", c.Root().Version)
		}
		for _, f := range findings {
			fmt.Fprintf(table, "%s\t%s\n", f.Topic, f.Text)
		}
		return errors.Join(err, table.Flush())
	})
	c.Flags().BoolVar(&test, "test", false, "compare the GPU and each of its features with the native engine, and print a report")
	return c
}
