package hermes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// machine writes files under a new HOME and returns its environment.
func machine(t *testing.T, files, vars map[string]string) func(string) string {
	t.Helper()
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return func(name string) string {
		if value, ok := vars[name]; ok {
			return strings.ReplaceAll(value, "$HOME", home)
		}
		return map[string]string{"HOME": home, "HERMES_MANAGED_DIR": home + "/managed"}[name]
	}
}

func TestBackend(t *testing.T) {
	type m = map[string]string
	const config, dotenv, docker = ".hermes/config.yaml", ".hermes/.env", "terminal:\n  backend: docker\n"
	for name, c := range map[string]struct {
		files, vars m
		want        string
		certain     bool
	}{
		"no files":            {nil, nil, "local", true},
		"config":              {m{config: docker}, nil, "docker", true},
		"BOM, CRLF, case":     {m{config: "\ufeffTerminal:\r\n  BACKEND: Docker\r\n"}, nil, "docker", true},
		"legacy key":          {m{config: "terminal: {env_type: ssh}"}, nil, "ssh", true},
		"merge key":           {m{config: "a: &a {backend: modal}\nterminal: {<<: *a}"}, nil, "modal", true},
		"merge loop":          {m{config: "terminal: &a {<<: *a, backend: modal}"}, nil, "modal", true},
		"key twice":           {m{config: "terminal: {backend: local}\n" + docker}, nil, "docker", true},
		"dotenv":              {m{dotenv: "\ufeffexport TERMINAL_ENV = 'docker' # box\r\n"}, nil, "docker", true},
		"dotenv, other lines": {m{dotenv: "junk\nTERMINAL_ENV=ssh # x\nK=\"a\nTERMINAL_ENV=local\n\"\n"}, nil, "ssh", true},
		"dotenv, CR":          {m{dotenv: "A=1\rTERMINAL_ENV=ssh\r"}, nil, "ssh", true},
		"config over dotenv":  {m{config: docker, dotenv: "TERMINAL_ENV=local"}, nil, "docker", true},
		"managed over config": {m{config: docker, "managed/.env": "TERMINAL_ENV=ssh"}, nil, "ssh", true},
		"variable":            {m{config: "terminal:\n  backend: ${B}", dotenv: "B=docker"}, nil, "docker", true},
		"unknown variable":    {m{config: "terminal:\n  backend: ${B}"}, nil, "", false},
		"not a name":          {m{config: "terminal: {backend: [docker]}"}, nil, "", false},
		"process says local":  {m{config: docker}, m{"TERMINAL_ENV": "local"}, "docker", false},
		"process says docker": {m{config: "terminal: {backend: local}"}, m{"TERMINAL_ENV": "docker"}, "local", false},
		"only the process":    {nil, m{"TERMINAL_ENV": "docker"}, "docker", false},
		"moved HOME":          {m{config: docker}, m{"HOME": "$HOME/.hermes/home"}, "docker", true},
		"HERMES_HOME":         {m{"x/config.yaml": docker}, m{"HERMES_HOME": "~/x"}, "docker", true},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := Open(machine(t, c.files, c.vars), "")
			if err != nil {
				t.Fatal(err)
			}
			if got, certain := p.Backend(); got != c.want || certain != c.certain {
				t.Errorf("Backend() = %q, %v; want %q, %v", got, certain, c.want, c.certain)
			}
		})
	}
}

func TestSSHTargets(t *testing.T) {
	getenv := machine(t, map[string]string{
		".hermes/profiles/work/.env": "TERMINAL_SSH_USER=me\n",
		".hermes/profiles/work/config.yaml": `
terminal: {backend: ssh, ssh_host: box.example, ssh_port: 2222, ssh_key: ~/key}
plugins:
  entries:
    hermes-remote-tools:
      settings:
        targets:
          laptop: {host: [a.example, b.example], user: you}
          dev: {host: c.example, port: "22"}
`,
		".hermes/profiles/bad/config.yaml": "terminal: {backend: ssh, ssh_host: h, ssh_port: x}",
	}, map[string]string{"HERMES_HOME": "$HOME/.hermes/profiles/bad"})

	if diff := cmp.Diff([]string{"default", "bad", "work"}, List(getenv)); diff != "" {
		t.Error(diff)
	}
	p, err := Open(getenv, "work")
	if err != nil {
		t.Fatal(err)
	}
	got, err := p.SSHTargets()
	want := []SSHTarget{
		{Hosts: []string{"box.example"}, User: "me", Port: 2222, Key: getenv("HOME") + "/key"},
		{Name: "laptop", Hosts: []string{"a.example", "b.example"}, User: "you"},
		{Name: "dev", Hosts: []string{"c.example"}, Port: 22},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}

	if p, err = Open(getenv, ""); err != nil {
		t.Fatal(err)
	}
	if _, err := p.SSHTargets(); err == nil || !strings.Contains(err.Error(), `port "x"`) {
		t.Errorf("a bad port gave %v", err)
	}
	if _, err := Open(getenv, "../work"); err == nil || !strings.Contains(err.Error(), "default, bad, work") {
		t.Errorf("an unknown profile gave %v", err)
	}
}

func FuzzDotenv(f *testing.F) {
	f.Add("A=1\nexport B='x\ny' # c\nC=\"\\\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseDotenv(text + "\nLAST=1")["LAST"]; got != "1" {
			t.Errorf("the last line was lost: %q", got)
		}
	})
}
