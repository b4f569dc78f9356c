package flight_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

func TestAPanicReleasesTheKey(t *testing.T) {
	var g flight.Group[string, int]
	func() {
		defer func() {
			if recover() == nil {
				t.Error("the panic was swallowed")
			}
		}()
		_, _ = g.Do(t.Context(), "key", func() (int, error) { panic("in work") })
	}()
	ended, cancel := context.WithCancel(t.Context())
	cancel() // so that waiting for the key fails, and does not hang
	if got, err := g.Do(ended, "key", func() (int, error) { return 1, nil }); got != 1 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestOnlySuccessIsRemembered(t *testing.T) {
	var g flight.Group[string, int]
	calls := 0
	for range 4 {
		_, _ = g.Do(t.Context(), "key", func() (int, error) {
			if calls++; calls == 1 {
				return 0, errors.New("the first fails")
			}
			return calls, nil
		})
	}
	if calls != 2 {
		t.Errorf("work ran %d times, want 2", calls)
	}
}
