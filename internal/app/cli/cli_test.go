package cli

import (
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// TestScripts runs the command lines in testdata, as a user would type them.
func TestScripts(t *testing.T) {
	number := func(text string) int { return testenv.Must(strconv.Atoi(text)) }
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", testenv.Repository("examples"))
			env.Setenv("SEEDS", testenv.Repository("internal/format/imageio/testdata/seeds"))
			env.Setenv("NETWORKS", testenv.Repository("internal/nets/imported/testdata"))
			env.Setenv("TMPDIR", env.WorkDir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS... runs stipple, and expects that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				if exit, failed := errors.AsType[*exec.ExitError](ts.Exec(binary(), args[1:]...)); failed {
					code = exit.ExitCode()
				}
				if message := ts.ReadFile("stderr"); code != number(args[0]) || strings.Contains(message, "goroutine") {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
			// squares DIR N writes labelled images.
			"squares": func(ts *testscript.TestScript, _ bool, args []string) {
				testenv.Squares(ts.MkAbs(args[0]), number(args[1]))
			},
			// stripes FILE WIDTH HEIGHT VALUE... writes a grey PNG that repeats some values.
			"stripes": func(ts *testscript.TestScript, _ bool, args []string) {
				im := image.NewGray(image.Rect(0, 0, number(args[1]), number(args[2])))
				for i := range im.Pix {
					im.Pix[i] = uint8(number(args[3+i%len(args[3:])]))
				}
				ts.Check(imageio.WritePNG(ts.MkAbs(args[0]), im))
			},
			// describe FILE prints a grey PNG's size and values.
			"describe": func(ts *testscript.TestScript, _ bool, args []string) {
				im := testenv.Must(png.Decode(strings.NewReader(ts.ReadFile(args[0])))).(*image.Gray)
				slices.Sort(im.Pix)
				fmt.Fprintf(ts.Stdout(), "%v %d\n", im.Rect.Size(), slices.Compact(im.Pix))
			},
		},
	})
}

var scratch string

// binary is the real command, built once.
var binary = sync.OnceValue(func() string {
	if built := os.Getenv("STIPPLE_TEST_BINARY"); built != "" {
		return built
	}
	path := filepath.Join(scratch, "stipple.exe")
	if out, err := exec.Command("go", "build", "-o", path, "../../../cmd/stipple").CombinedOutput(); err != nil {
		panic(string(out))
	}
	return path
})

func TestMain(m *testing.M) {
	scratch = testenv.Must(os.MkdirTemp("", "stipple"))
	defer os.RemoveAll(scratch)
	m.Run()
}
