package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"testing"
)

// hiddenStatements finds the headers of if and switch that do more than get the value that they test.
func hiddenStatements(f file) (found []ast.Node) {
	for node := range ast.Preorder(f.File) {
		var init ast.Stmt
		var tested ast.Node
		switch node := node.(type) {
		case *ast.IfStmt:
			init, tested = node.Init, node.Cond
		case *ast.SwitchStmt:
			init, tested = node.Init, node.Tag
			if node.Tag == nil {
				tested = node.Body
			}
		}
		if init != nil && !getsTestedValue(init, tested) {
			found = append(found, init)
		}
	}
	return found
}

// getsTestedValue accepts one expression whose result is tested, and goes into new variables or into err.
func getsTestedValue(init ast.Stmt, tested ast.Node) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok || len(assignment.Rhs) > 1 {
		return false
	}
	var names []string
	for _, variable := range assignment.Lhs {
		names = append(names, types.ExprString(variable))
	}
	if assignment.Tok != token.DEFINE && !slices.Equal(names, []string{"err"}) {
		return false
	}
	for node := range ast.Preorder(tested) {
		if name, ok := node.(*ast.Ident); ok && slices.Contains(names, name.Name) {
			return true
		}
	}
	return false
}

// longAssignments finds statements that assign three values or more. The results of one call count as one.
func longAssignments(f file) (found []ast.Node) {
	for node := range ast.Preorder(f.File) {
		if assignment, ok := node.(*ast.AssignStmt); ok && len(assignment.Rhs) > 2 {
			found = append(found, assignment)
		}
	}
	return found
}

// errorsInOr finds calls of cmp.Or that take or give an error. It knows one by its name, or by a function's signature.
func errorsInOr(f file) (found []ast.Node) {
	ast.PreorderStack(f.File, nil, func(node ast.Node, parents []ast.Node) bool {
		call, ok := node.(*ast.CallExpr)
		if !ok || types.ExprString(call.Fun) != "cmp.Or" {
			return true
		}
		if slices.ContainsFunc(call.Args, looksLikeError) || usedAsError(call, parents) {
			found = append(found, call)
		}
		return true
	})
	return found
}

// errorName matches err, errClosed, io.ErrShortWrite, s.readErr, ctx.Err and the functions that make an error.
var errorName = regexp.MustCompile(`(^|\.)(err|[eE]rr[A-Z]\w*|\w*Err)$|^(context\.Cause|errors\.(New|Join)|fmt\.Errorf)$`)

func looksLikeError(value ast.Expr) bool {
	if call, ok := value.(*ast.CallExpr); ok {
		value = call.Fun
	}
	return errorName.MatchString(types.ExprString(value))
}

// usedAsError reports whether a value is assigned to an error, or returned as one.
func usedAsError(value ast.Expr, parents []ast.Node) bool {
	switch parent := parents[len(parents)-1].(type) {
	case *ast.AssignStmt:
		at := slices.Index(parent.Rhs, value)
		return at >= 0 && looksLikeError(parent.Lhs[at])
	case *ast.ReturnStmt:
		return value == parent.Results[len(parent.Results)-1] && lastResult(parents) == "error"
	default:
		return false
	}
}

// lastResult is the type of the last result of the innermost function.
func lastResult(parents []ast.Node) string {
	var signature *ast.FuncType
	for _, parent := range parents {
		switch function := parent.(type) {
		case *ast.FuncDecl:
			signature = function.Type
		case *ast.FuncLit:
			signature = function.Type
		}
	}
	results := signature.Results.List
	return types.ExprString(results[len(results)-1].Type)
}

func TestRulesOfStatements(t *testing.T) {
	for name, c := range map[string]struct {
		check           rule
		broken, allowed []string
	}{
		"headers": {
			hiddenStatements,
			[]string{
				"if c.open = true; last {}",
				"if flush(); done {}",
				"if n++; n > 3 {}",
				"if a, b := f(), g(); a == b {}",
				"if unrelated := f(); done {}",
				"if n, err = f(); err != nil {}",
				"if done {} else if flush(); last {}",
				"switch flush(); kind {}",
				"switch unrelated := f(); { case done: }",
			},
			[]string{
				"if done {}",
				"if err := f(); err != nil {}",
				"if err = f(); err != nil {}",
				"if v, ok := m[k]; ok {}",
				"switch kind := f(); kind {}",
				"switch n := f(); { case n > 0: }",
			},
		},
		"assignments": {
			longAssignments,
			[]string{"a, b, c = x, y, z", "a, b, c := 1, 2, 3"},
			[]string{"a, b = b, a", "a, b, c := f()"},
		},
		"cmp.Or": {
			errorsInOr,
			[]string{
				"use(cmp.Or(err, f()))",
				"use(cmp.Or(f(), ctx.Err()))",
				"use(cmp.Or(s.readErr, f()))",
				"use(cmp.Or(f(), io.ErrShortWrite))",
				"err := cmp.Or(f(), g())",
				"return 1, cmp.Or(f(), g())",
			},
			[]string{
				`name := cmp.Or(given, "default")`,
				"use(cmp.Or(stderr, erratic))",
				"return cmp.Or(f(), g()), nil",
				"sort(func(a, b T) int { return cmp.Or(f(), g()) })",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, statement := range c.broken {
				expectBreaks(t, c.check, true, "p.go", "func f() (int, error) { "+statement+" }")
			}
			for _, statement := range c.allowed {
				expectBreaks(t, c.check, false, "p.go", "func f() (int, error) { "+statement+" }")
			}
		})
	}
}
