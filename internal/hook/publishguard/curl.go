package publishguard

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const (
	curlBodies  = "-d --data --data-ascii --data-binary --data-raw --json"
	curlOptions = curlBodies + " -X --request --url --url-query --data-urlencode -F --form --form-string -T --upload-file -K --config " +
		"-H --header -u --user -o --output -w --write-out -A --user-agent -e --referer -b --cookie -c --cookie-jar -D --dump-header " +
		"-m --max-time --connect-timeout --retry --retry-delay -x --proxy -E --cert --key --cacert --oauth2-bearer --resolve -r -C -U -z"
)

func (s *search) curl(args []shell.Word) {
	o := shell.ParseOptions(args, curlOptions)
	r := request{methods: o.Values("-X --request")}
	if o.Has("-G --get -I --head") && len(r.methods) == 0 && !o.Has("-: --next") {
		return
	}
	for _, body := range o.Values(curlBodies) {
		r.addBody(body)
	}
	for _, field := range o.Values("--data-urlencode -F --form --form-string --url-query") {
		r.addField(field, true)
	}
	for _, file := range o.Values("-T --upload-file -K --config") {
		r.unknownBody = file.Text
	}
	for _, url := range append(o.Values("--url"), o.Operands...) {
		s.url(r, url)
	}
}

// addBody adds the fields of a request body, which may be JSON or a URL-encoded form.
func (r *request) addBody(body shell.Word) {
	text := strings.TrimSpace(body.Text)
	switch {
	case strings.HasPrefix(text, "{") && gjson.Valid(text):
		r.hasBody = true
		gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
			r.add(body.Part(key.Str), body.Part(value.String()))
			return true
		})
	case strings.HasPrefix(text, "{"), strings.HasPrefix(text, "@"):
		r.unknownBody = text
	default:
		for field := range strings.SplitSeq(text, "&") {
			r.addField(body.Part(field), false)
		}
	}
}

// url examines a request to a URL, if that URL is or could be the API of GitHub or of a
// GitHub Enterprise server.
func (s *search) url(r request, url shell.Word) {
	address := url.Text
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	host, path, _ := strings.Cut(address, "/")
	r.host = url.Part(hostName(host[strings.LastIndex(host, "@")+1:]))
	rest, enterprise := strings.CutPrefix(path, "api/v3/")
	switch {
	case enterprise:
		path = rest
	case r.host.Text == "api.github.com":
	case !r.host.Literal:
		// The host is in a variable, and is probably not GitHub. The request counts only if
		// its path or body looks like GitHub's API.
		r.isOtherHost = true
		if path == "" {
			path = host
		}
	case path == "api/graphql":
		r.isOtherHost, path = true, "graphql"
	default:
		return
	}
	r.setPath(url.Part(path))
	s.request(r)
}
