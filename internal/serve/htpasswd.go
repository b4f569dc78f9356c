package serve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// users holds the user names and password hashes of an htpasswd file.
type users struct {
	hashes map[string][]byte
	decoy  []byte // checked for an unknown user, so that timing does not reveal who exists
	// bcrypt is slow by design, and a pull takes many requests. So valid logins are
	// remembered, and at most half of the processors check passwords at a time.
	good     flight.Group[[sha256.Size]byte, struct{}]
	checking slots
}

func (s *Server) readHtpasswd() (*users, error) {
	data, err := text.ReadFile(s.HtpasswdFile, maxHtpasswdMiB)
	if err != nil {
		return nil, fmt.Errorf("read the htpasswd file: %w", err)
	}
	u, err := parseHtpasswd(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; make entries with `htpasswd -B`", s.HtpasswdFile, err)
	}
	return u, nil
}

// parseHtpasswd reads USER:HASH lines. Its errors never quote a line, which might
// hold a password in the clear.
func parseHtpasswd(data []byte) (*users, error) {
	u := &users{hashes: map[string][]byte{}, checking: make(slots, max(1, runtime.GOMAXPROCS(0)/2))}
	u.good.Remember = 4096
	for i, line := range strings.Split(text.Decode(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		user, rest, _ := strings.Cut(line, ":")
		hash, _, _ := strings.Cut(rest, ":") // a comment may follow
		user, hash = strings.TrimSpace(user), strings.TrimSpace(hash)
		if _, err := bcrypt.Cost([]byte(hash)); err != nil || user == "" || len(hash) != 60 {
			return nil, fmt.Errorf("line %d is not USER:HASH with a bcrypt hash", i+1)
		} else if u.hashes[user] != nil {
			return nil, fmt.Errorf("line %d names a user for the second time", i+1)
		}
		u.hashes[user], u.decoy = []byte(hash), []byte(hash)
	}
	if len(u.hashes) == 0 {
		return nil, errors.New("it names no user")
	}
	return u, nil
}

func (u *users) admit(ctx context.Context, user, password string) bool {
	_, err := u.good.Do(ctx, sha256.Sum256([]byte(user+":"+password)), func() (none struct{}, err error) {
		if err := u.checking.acquire(ctx); err != nil {
			return none, err
		}
		defer u.checking.release()
		hash, known := u.hashes[user]
		if !known {
			_ = bcrypt.CompareHashAndPassword(u.decoy, []byte(password))
			return none, bcrypt.ErrMismatchedHashAndPassword
		}
		return none, bcrypt.CompareHashAndPassword(hash, []byte(password))
	})
	return err == nil
}

// authenticate checks the request's password, and returns the user's name. Without
// an htpasswd file it does nothing.
func (s *Server) authenticate(w http.ResponseWriter, req *http.Request) (string, error) {
	if s.users == nil {
		return "", nil
	}
	users, err := s.users.get()
	if err != nil {
		return "", err // admit nobody, as the edit that broke the file may have been meant to remove a user
	}
	if user, password, ok := req.BasicAuth(); ok && users.admit(req.Context(), user, password) {
		return user, nil
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="rtk-inject"`)
	return "", refuse(http.StatusUnauthorized, "UNAUTHORIZED", "log in to this registry with a valid user name and password")
}
