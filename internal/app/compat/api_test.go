package compat_test

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

const module = "github.com/stipple-ml/stipple"

// Each file under testdata/api has a released package's exported declarations, as Go without bodies.
func TestTheGoAPIStays(t *testing.T) {
	const dir = "testdata/api"
	released, current := &apidiff.Module{Path: module}, &apidiff.Module{Path: module, Packages: publicPackages(t)}
	reader := stubs{dir, map[string]*types.Package{}, importer.Default()}
	for _, name := range files(dir) {
		path := filepath.ToSlash(filepath.Join(filepath.Dir(module), strings.TrimSuffix(name, ".txt")))
		released.Packages = append(released.Packages, Must(reader.Import(path)))
	}
	for _, change := range apidiff.ModuleChanges(released, current).Changes {
		if !change.Compatible {
			t.Error(change.Message)
		}
	}
	if *record && !t.Failed() {
		for _, p := range current.Packages {
			Write(reader.file(p.Path()), stub(p))
		}
	}
}

func publicPackages(t *testing.T) (public []*types.Package) {
	var paths []string
	for _, p := range Must(packages.Load(&packages.Config{Dir: *source, Mode: packages.NeedName | packages.NeedFiles}, "./...")) {
		if p.Name != "main" && len(p.GoFiles) > 0 && !strings.Contains(p.PkgPath, "/internal/") {
			paths = append(paths, p.PkgPath)
		}
	}
	for _, p := range Must(packages.Load(&packages.Config{Dir: *source, Mode: packages.NeedName | packages.NeedTypes}, paths...)) {
		if len(p.Errors) > 0 {
			t.Fatal(p.Errors)
		}
		public = append(public, p.Types)
	}
	return public
}

// stubs imports this module's packages from their files of declarations.
type stubs struct {
	dir      string
	loaded   map[string]*types.Package
	standard types.Importer
}

func (s stubs) file(path string) string {
	return filepath.Join(s.dir, "stipple"+strings.TrimPrefix(path, module)+".txt")
}

func (s stubs) Import(path string) (*types.Package, error) {
	if !strings.HasPrefix(path, module) {
		return s.standard.Import(path)
	}
	if s.loaded[path] == nil {
		positions := token.NewFileSet()
		file := Must(parser.ParseFile(positions, s.file(path), nil, 0))
		checker := types.Config{Importer: s, IgnoreFuncBodies: true}
		s.loaded[path] = Must(checker.Check(path, positions, []*ast.File{file}, nil))
	}
	return s.loaded[path], nil
}

// stub writes a package's exported declarations.
func stub(p *types.Package) string {
	imports := map[string]bool{}
	qualify := func(other *types.Package) string {
		if other == p {
			return ""
		}
		imports[fmt.Sprintf("import %q\n", other.Path())] = true
		return other.Name()
	}
	var body strings.Builder
	for _, name := range slices.DeleteFunc(p.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
		switch object := p.Scope().Lookup(name).(type) {
		case *types.Const:
			kind := types.TypeString(object.Type(), qualify)
			if strings.HasPrefix(kind, "untyped ") {
				kind = ""
			}
			fmt.Fprintf(&body, "const %s %s = %s\n", name, kind, object.Val().ExactString())
		case *types.TypeName:
			fmt.Fprintf(&body, "type %s %s\n", types.TypeString(object.Type(), qualify), definition(object.Type(), qualify))
			for method := range object.Type().(*types.Named).Methods() {
				if method.Exported() {
					signature := strings.TrimPrefix(types.TypeString(method.Type(), qualify), "func")
					fmt.Fprintf(&body, "func (%s) %s%s\n", types.TypeString(method.Signature().Recv().Type(), qualify), method.Name(), signature)
				}
			}
		default:
			fmt.Fprintln(&body, types.ObjectString(object, qualify))
		}
	}
	header := "package " + p.Name() + "\n" + strings.Join(slices.Sorted(maps.Keys(imports)), "")
	return string(Must(format.Source([]byte(header + body.String()))))
}

// definition writes a type's underlying type. All that a user can see of an unexported field is whether it is comparable.
func definition(t types.Type, qualify types.Qualifier) string {
	record, isStruct := t.Underlying().(*types.Struct)
	if !isStruct {
		return types.TypeString(t.Underlying(), qualify)
	}
	text := "struct {\n"
	for field := range record.Fields() {
		switch {
		case !field.Exported() && types.Comparable(field.Type()):
			text += "_ int\n"
		case !field.Exported():
			text += "_ []int\n"
		case field.Embedded():
			text += types.TypeString(field.Type(), qualify) + "\n"
		default:
			text += field.Name() + " " + types.TypeString(field.Type(), qualify) + "\n"
		}
	}
	return text + "}"
}
