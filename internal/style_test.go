package internal_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"testing"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A condition may declare variables of its own. One that sets an outer variable is easily overlooked, and no linter finds it.
func TestNoConditionHidesAnAssignment(t *testing.T) {
	files := token.NewFileSet()
	Check(filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".go" {
			return err
		}
		for node := range ast.Preorder(Must(parser.ParseFile(files, name, nil, parser.SkipObjectResolution))) {
			var first ast.Stmt
			switch statement := node.(type) {
			case *ast.IfStmt:
				first = statement.Init
			case *ast.SwitchStmt:
				first = statement.Init
			}
			if assignment, ok := first.(*ast.AssignStmt); ok && assignment.Tok != token.DEFINE {
				t.Errorf("%s: put the assignment on a line of its own", files.Position(first.Pos()))
			}
		}
		return nil
	}))
}
