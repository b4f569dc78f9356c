package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// maxSettingsMiB limits the size of the Docker and Podman settings files that are read.
const maxSettingsMiB = 4

// config is Docker's config.json or Podman's auth.json, which share a format.
type config struct {
	Auths map[string]struct {
		Auth, Username, Password     string
		IdentityToken, RegistryToken string
	}
	CredHelpers map[string]string
	CredsStore  string
	HTTPHeaders map[string]string
}

// source is a file or a variable that may hold a config.
type source struct {
	name string
	read func() (config, error)
}

func fileSource(path string) source {
	return source{path, func() (config, error) {
		data, err := readSettings(path)
		if err != nil {
			return config{}, err
		}
		return parseConfig(data)
	}}
}

func inlineSource(name, content string) source {
	return source{name, func() (config, error) { return parseConfig(text.Decode([]byte(content))) }}
}

// readSettings returns the text of a file, or "" if the file does not exist.
func readSettings(path string) (string, error) {
	data, err := text.ReadFile(path, maxSettingsMiB)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return "", failed.Err // the caller names the file
	}
	return text.Decode(data), err
}

func parseConfig(content string) (c config, _ error) {
	if strings.TrimSpace(content) != "" && json.Unmarshal([]byte(content), &c) != nil {
		return config{}, errors.New("not a valid JSON auth config") // the parser's message could quote a secret
	}
	return c, nil
}

// joinIfSet joins a path to a folder. It returns "" if the folder is "".
func joinIfSet(folder, path string) string {
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, path)
}

func fileSources(paths ...string) (sources []source) {
	for _, path := range paths {
		if path != "" {
			sources = append(sources, fileSource(path))
		}
	}
	return sources
}

func configHome() string {
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), joinIfSet(os.Getenv("HOME"), ".config"))
}

// dockerSources lists the configs that the environment names, and then Docker's own.
func dockerSources() []source {
	folder := cmp.Or(os.Getenv("DOCKER_CONFIG"), joinIfSet(os.Getenv("HOME"), ".docker"))
	return append(
		[]source{inlineSource("DOCKER_AUTH_CONFIG", os.Getenv("DOCKER_AUTH_CONFIG"))},
		fileSources(os.Getenv("REGISTRY_AUTH_FILE"), joinIfSet(folder, "config.json"))...)
}

// podmanAuthFiles is the entry of credential-helpers that stands for Podman's auth.json files.
const podmanAuthFiles = "containers-auth.json"

// podmanSources lists Podman's auth.json files and the credential helpers in its
// registries.conf, in the order that this file gives them.
func podmanSources() (sources []source) {
	var helpers []string
	var namedIn string
	for _, path := range registriesConfFiles() {
		if list, err := readCredentialHelpers(path); err != nil {
			sources = append(sources, source{path, func() (config, error) { return config{}, err }})
		} else if list != nil {
			helpers, namedIn = list, path
		}
	}
	if !slices.Contains(helpers, podmanAuthFiles) {
		helpers = append(helpers, podmanAuthFiles)
	}
	for _, helper := range helpers {
		if helper != podmanAuthFiles {
			sources = append(sources, source{namedIn, func() (config, error) { return config{CredsStore: helper}, nil }})
			continue
		}
		runtime := cmp.Or(joinIfSet(os.Getenv("XDG_RUNTIME_DIR"), "containers"), fmt.Sprint("/run/containers/", os.Getuid()))
		sources = append(sources, fileSources(joinIfSet(runtime, "auth.json"), joinIfSet(configHome(), "containers/auth.json"))...)
		sources = append(sources, dockercfgSource())
	}
	return sources
}

// dockercfgSource reads ~/.dockercfg, which Podman and skopeo still use. That older
// format holds only what is now the member "auths".
func dockercfgSource() source {
	path := joinIfSet(os.Getenv("HOME"), ".dockercfg")
	return source{path, func() (config, error) {
		auths, err := readSettings(path)
		if err != nil || strings.TrimSpace(auths) == "" {
			return config{}, err
		}
		return parseConfig(`{"auths":` + auths + `}`)
	}}
}

// registriesConfFiles lists Podman's registries.conf and its drop-in files. A later
// one overrides an earlier one, and the user's main file replaces all of the system's.
func registriesConfFiles() []string {
	const system = "/etc/containers/registries.conf"
	user := joinIfSet(configHome(), "containers/registries.conf")
	main, withDropIns := system, []string{system, user}
	if _, err := os.Stat(user); err == nil {
		main, withDropIns = user, []string{user}
	}
	files := []string{cmp.Or(os.Getenv("CONTAINERS_REGISTRIES_CONF"), os.Getenv("REGISTRIES_CONFIG_PATH"), main)}
	for _, path := range withDropIns {
		if path == "" {
			continue
		}
		dropIns, _ := os.ReadDir(path + ".d") // the folder rarely exists
		for _, f := range dropIns {
			if filepath.Ext(f.Name()) == ".conf" {
				files = append(files, filepath.Join(path+".d", f.Name()))
			}
		}
	}
	return files
}

// readCredentialHelpers returns the credential-helpers of a registries.conf, or nil if it sets none.
func readCredentialHelpers(path string) ([]string, error) {
	content, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	var conf struct {
		CredentialHelpers []string `toml:"credential-helpers"`
	}
	err = toml.Unmarshal([]byte(content), &conf)
	if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := invalid.Position()
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return conf.CredentialHelpers, err
}

// configuredHeaders returns the HttpHeaders of Docker's config, which a gateway in front
// of a registry may require. A file that cannot be read is reported with the logins.
func configuredHeaders() http.Header {
	headers := http.Header{}
	for _, source := range slices.Backward(dockerSources()) {
		c, _ := source.read()
		for name, value := range c.HTTPHeaders {
			if value = strings.TrimSpace(value); httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
				headers.Set(name, value)
			}
		}
	}
	return headers
}
