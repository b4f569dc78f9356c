package publishguard

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const (
	engineOptions = "-H --host -c --context --config -l --log-level --tlscacert --tlscert --tlskey --builder --connection --url --identity " +
		"--root --runroot --runtime --storage-driver --storage-opt --cgroup-manager --events-backend --tmpdir --registries-conf -n --namespace"
	pushOptions = "--platform --authfile --cert-dir --creds --digestfile -f --format --compression-format --compression-level " +
		"--add-compression --sign-by --sign-by-sigstore --sign-by-sigstore-private-key --sign-passphrase-file " +
		"--encryption-key --encrypt-layer --retry --retry-delay --log-level"
	buildOptions  = "-t --tag -o --output --cache-to -f --file --build-arg --label --platform --target --secret --cache-from"
	skopeoOptions = pushOptions + " --policy --registries.d --override-arch --override-os --override-variant --command-timeout --tmpdir " +
		"--src-creds --dest-creds --screds --dcreds --src-authfile --dest-authfile --src-cert-dir --dest-cert-dir --src-username " +
		"--src-password --dest-username --dest-password --src-registry-token --dest-registry-token --dest-compress-format " +
		"--dest-compress-level --additional-tag --multi-arch --retry-times --decryption-key --sign-identity -s --src -d --dest --append-suffix"
	craneOptions = "--platform -t --tag --new_tag -o --output --repo -b --base -f --new_layer -j --jobs --image-refs -a --annotation " +
		"-l --label -e --env --entrypoint --cmd -u --user -w --workdir --append --exposed-ports --set-platform " +
		"--old_base --new_base --original --rebased -m --manifest"

	refusalNoDigest = "this command does not say which digest it pushes, so it cannot be approved. Next: ask the user to run it; " +
		"or push with `rtk-inject add --expect-digest DIGEST` after the user has run `rtk-hook approve DESTINATION DIGEST`"
	refusalPublicCache = "no approval can cover the cache that --cache-ref or RTK_INJECT_CACHE_REF names; " +
		"name a private repository, or pass --cache-ref ''"
	refusalInFile = "the destinations are in a file that the guard does not read; name each image in a command of its own"
)

// push records an attempt for each name that may be in a public registry. No approval
// can cover such a push, because the command does not fix the image's digest.
func (s *search) push(names ...shell.Word) {
	for _, name := range names {
		switch {
		case name.Text == "" || isLocal(name.Text) || !s.mayBePublic(name):
		case name.IsFixed():
			s.add(Attempt{Kind: Image, Destination: parseReference(name.Text).String(), Refusal: refusalNoDigest})
		default:
			s.add(Attempt{Kind: Image, Refusal: unresolved("the destination", name)})
		}
	}
}

// pushBelow records a push to every repository under each prefix that may be in a public
// registry. It is for commands such as `skopeo sync`, which do not name each destination.
func (s *search) pushBelow(prefixes ...shell.Word) {
	for _, prefix := range prefixes {
		if all := strings.TrimSuffix(prefix.Text, "/") + "/*"; s.mayBePublic(shell.Word{Text: all}) {
			s.add(Attempt{Kind: Image, Destination: all, Refusal: refusalNoDigest})
		}
	}
}

func (s *search) pushFromFile() {
	if len(s.Registries) > 0 {
		s.add(Attempt{Kind: Image, Refusal: refusalInFile})
	}
}

// engine examines a call of docker, podman, buildah or nerdctl, which share most of
// their subcommands.
func (s *search) engine(args []shell.Word) {
	action, args := shell.Subcommand(args, engineOptions)
	for shell.OneOf(action, "image manifest plugin artifact buildx builder") {
		action, args = shell.Subcommand(args, engineOptions)
	}
	switch action {
	case "push":
		// podman and buildah accept `push SOURCE DESTINATION`, so the destination is the
		// last operand.
		if o := shell.ParseOptions(args, pushOptions); !o.IsOn("--help") {
			s.push(o.Operands[max(0, min(1, len(o.Operands)-1)):]...)
		}
	case "commit":
		if o := shell.ParseOptions(args, pushOptions); strings.HasPrefix(o.Operand(1).Text, "docker://") {
			s.push(o.Operand(1))
		}
	case "build", "b", "bud":
		s.build(shell.ParseOptions(args, buildOptions))
	case "imagetools":
		if o := shell.ParseOptions(args, buildOptions); o.Operand(0).Text == "create" && !o.IsOn("--dry-run") {
			s.push(o.Values("-t --tag")...)
		}
	case "bake":
		if o := shell.ParseOptions(args, buildOptions); o.MayBeOn("--push") && !o.IsOn("--print") {
			s.pushFromFile()
		}
	case "compose":
		s.compose(args)
	default:
		if isComputed(action) && len(args) == 1 && args[0].IsFixed() && strings.Contains(args[0].Text, "/") && s.mayBePublic(args[0]) {
			s.add(Attempt{Kind: Image, Refusal: unresolved("the subcommand", shell.Word{Text: action})})
		}
	}
}

func (s *search) build(o shell.Options) {
	pushes, names := o.MayBeOn("--push"), o.Values("-t --tag")
	for _, name := range names {
		pushes = pushes || strings.HasPrefix(name.Text, "docker://")
	}
	for _, output := range o.Values("-o --output") {
		attributes := strings.Split(strings.ReplaceAll(output.Text, `"`, ""), ",")
		pushes = pushes || slices.ContainsFunc(attributes, func(a string) bool {
			return a == "type=registry" || strings.HasPrefix(a, "push=") && a != "push=false"
		})
		names = append(names, attributeValues(output, attributes, "name")...)
	}
	if pushes {
		s.push(names...)
	}
	for _, cache := range o.Values("--cache-to") {
		if !strings.Contains(cache.Text, "=") {
			s.push(cache)
		}
		s.push(attributeValues(cache, strings.Split(cache.Text, ","), "ref")...)
	}
}

// attributeValues returns the values of one key in a buildx option such as
// `type=image,name=A,B`, which the caller has split at its commas.
func attributeValues(whole shell.Word, attributes []string, key string) (values []shell.Word) {
	current := ""
	for _, attribute := range attributes {
		if name, value, ok := strings.Cut(attribute, "="); ok {
			current, attribute = name, value
		}
		if current == key {
			values = append(values, whole.Part(attribute))
		}
	}
	return values
}

func (s *search) compose(args []shell.Word) {
	o := shell.ParseOptions(args, "-f --file -p --project-name --profile --env-file --project-directory --progress --ansi --parallel")
	switch action := o.Operand(0).Text; {
	case o.IsOn("--dry-run"), o.IsOn("--help"):
	case action == "push", action == "build" && o.MayBeOn("--push"):
		s.pushFromFile()
	case action == "publish":
		s.push(o.Operand(1))
	}
}

func (s *search) skopeo(args []shell.Word) {
	o := shell.ParseOptions(args, skopeoOptions)
	if len(o.Operands) < 2 || o.Has("-h --help") {
		return
	}
	// If there is only one operand, it is a variable that may expand to both the source
	// and the destination.
	destinations := o.Operands[min(2, len(o.Operands)-1):]
	switch transport, _ := o.Last("-d --dest"); o.Operand(0).Text {
	case "copy":
		for _, name := range destinations {
			if strings.HasPrefix(name.Text, "docker://") || !name.IsFixed() {
				s.push(name)
			}
		}
	case "sync":
		if transport.Text != "dir" && !o.IsOn("--dry-run") {
			s.pushBelow(destinations...)
		}
	}
}

func (s *search) crane(args []shell.Word) {
	o := shell.ParseOptions(args, craneOptions)
	if o.Has("-h --help") {
		return
	}
	names := o.Values("-t --tag --new_tag --repo --rebased")
	switch action := o.Operand(0).Text; action {
	case "push", "copy", "cp":
		s.push(o.Operands[max(1, min(2, len(o.Operands)-1)):]...)
	case "tag":
		s.push(o.Operand(1))
	case "append", "mutate", "rebase", "flatten", "index", "edit":
		if len(names) == 0 && action != "append" {
			names = o.Operands[1:] // With no destination, crane overwrites the source image.
			if action == "index" || action == "edit" {
				names = names[min(1, len(names)):]
			}
		}
		if !o.Has("-o --output") {
			s.push(names...)
		}
	}
}
