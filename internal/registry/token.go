package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// errNoToken marks an unexpected status from a token service. It keeps a 404 from
// there from being mistaken for a missing image.
var errNoToken = errors.New("get a token")

// tokenRequest is a request for a bearer token. It is sent to the token service that
// the registry named in its WWW-Authenticate header.
type tokenRequest struct {
	repo      *Repository
	challenge challenge
	scopes    []string
	login     Login
}

func (t tokenRequest) fetch(ctx context.Context) (c *credential, err error) {
	realm, err := url.Parse(t.challenge.params["realm"])
	if err != nil || realm.Host == "" {
		return nil, fmt.Errorf("%w: the registry asks for one, but names no token service", errNoToken)
	}
	err = t.repo.client.Transport.Retry(ctx, t.repo.host(), func() error {
		resp, err := t.send(transport.Buffered(ctx, maxReply), *realm)
		if err != nil {
			return fmt.Errorf("get a token: %w", err)
		}
		c, err = t.read(resp)
		return err
	})
	return c, err
}

// send exchanges an identity token with an OAuth POST, and any other login with a GET.
// If the service does not support the POST, the token is sent as the password of a GET.
func (t tokenRequest) send(ctx context.Context, realm url.URL) (*http.Response, error) {
	query := realm.Query()
	if service := t.challenge.params["service"]; service != "" {
		query.Set("service", service)
	}
	if t.login.IdentityToken == "" {
		return t.get(ctx, realm, query)
	}
	posted, err := t.post(ctx, realm.String(), query.Encode())
	if err != nil {
		return nil, err
	}
	switch posted.StatusCode {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return t.get(ctx, realm, query)
	case http.StatusBadRequest, http.StatusUnauthorized:
		// Some services answer so because they do not support the POST, so try a GET. If that
		// fails too, return the POST's reply, which has the more useful reason.
		if got, err := t.get(ctx, realm, query); err == nil && got.StatusCode == http.StatusOK {
			return got, nil
		}
	}
	return posted, nil
}

func (t tokenRequest) get(ctx context.Context, realm url.URL, query url.Values) (*http.Response, error) {
	query["scope"] = t.scopes
	realm.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, realm.String(), nil)
	if err != nil {
		return nil, err
	}
	if pair := basic(t.login); pair != "" {
		req.Header.Set("Authorization", "Basic "+pair)
	}
	return t.repo.followAsUser(req)
}

func (t tokenRequest) post(ctx context.Context, realm, query string) (*http.Response, error) {
	form := url.Values{
		"scope": {strings.Join(t.scopes, " ")}, "client_id": {"rtk-inject"},
		"grant_type": {"refresh_token"}, "refresh_token": {t.login.IdentityToken},
	}
	body := strings.TrimPrefix(query+"&"+form.Encode(), "&")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, realm, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return t.repo.followAsUser(req)
}

func (t tokenRequest) read(resp *http.Response) (*credential, error) {
	service := resp.Request.URL.Host
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		cause := fmt.Errorf("%w from the token service %s", transport.ReadStatus(resp), service)
		return nil, t.repo.denied(resp.Request, ErrDenied, cause, t.login)
	default:
		return nil, fmt.Errorf("%w from %s: %w", errNoToken, service, transport.ReadStatus(resp))
	}
	var reply struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int    `json:"expires_in"`
	}
	body, _ := io.ReadAll(resp.Body) // the body is already in memory, so this cannot fail
	err := json.Unmarshal(body, &reply)
	token := cmp.Or(reply.Token, reply.AccessToken)
	if err != nil || token == "" || strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		return nil, transport.Retryable(fmt.Errorf("the token service %s sent no usable token", service))
	}
	lifetime := time.Duration(cmp.Or(reply.ExpiresIn, 60)) * time.Second
	return &credential{"Bearer " + token, t.login, time.Now().Add(lifetime * 3 / 4)}, nil
}
