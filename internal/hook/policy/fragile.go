package policy

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const changesPath = "it changes PATH"

// Fragile says why a rewrite could break the command line, or returns "". A rewrite first
// runs a check for rtk, before any part of the line. So the line must not change which
// program a name refers to, and must not read the status of the previous command.
func Fragile(script *shell.Script) string {
	return cmp.Or(first(script, fragileCommand), fragileSyntax(script.File))
}

func fragileCommand(c shell.Command) string {
	program := c.Program()
	if w, ok := c.Wrapper("sudo", "doas"); ok {
		program = w.Name
	}
	_, usesRTK := c.Wrapper("rtk")
	switch {
	case c.Opaque:
		return "the program that it runs is known only at run time"
	case usesRTK || program == "rtk":
		return "it already uses rtk"
	case oneOf(program, "sudo doas source . eval exec alias unalias hash enable shopt"):
		return "it uses " + program
	case slices.ContainsFunc(c.Assigns, func(a shell.Assign) bool { return a.Name == "PATH" }):
		return changesPath
	case oneOf(program, "export declare typeset local readonly unset read mapfile readarray"):
		for _, word := range c.Words[1:] {
			if name, _, _ := strings.Cut(word.Text, "="); name == "PATH" || strings.ContainsAny(name, "$`") {
				return changesPath
			}
		}
	case program == "printf" && at(c.Args(), 0) == "-v" && at(c.Args(), 1) == "PATH":
		return changesPath
	}
	for _, w := range c.Wrappers {
		args := shell.Texts(w.Args)
		switch {
		case w.Name == "env" && (w.Has('i', "--ignore-environment") || slices.Contains(args, "-")):
			return "it uses env -i"
		case w.Name == "env" && anyOf(args, "PATH -uPATH --unset=PATH"),
			w.Name == "command" && w.Has('p', ""),
			w.Name == "exec" && w.Has('c', ""):
			return changesPath
		}
	}
	return ""
}

func fragileSyntax(file *syntax.File) (reason string) {
	if len(file.Stmts) == 0 {
		return "it is empty"
	}
	if reads(firstPipeline(file.Stmts[0]), "?") || reads(file, "PIPESTATUS") {
		return "it reads the status of an earlier command"
	}
	if reads(file, "_ LINENO") {
		return "it reads $_ or $LINENO"
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			reason = "it defines a function"
		case *syntax.WordIter:
			if node.Name.Value == "PATH" {
				reason = changesPath
			}
		}
		return reason == ""
	})
	return reason
}

// firstPipeline returns the part of an && or || list that runs first.
func firstPipeline(stmt *syntax.Stmt) *syntax.Stmt {
	if list, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (list.Op == syntax.AndStmt || list.Op == syntax.OrStmt) {
		return firstPipeline(list.X)
	}
	return stmt
}

// reads reports whether the code under a node expands one of the variables.
func reads(root syntax.Node, variables string) (found bool) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if exp, ok := node.(*syntax.ParamExp); ok && exp.Param != nil && oneOf(exp.Param.Value, variables) {
			found = true
		}
		return !found
	})
	return found
}
