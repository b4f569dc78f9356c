package container_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container"
)

func TestAJobWithoutABaseIsAnError(t *testing.T) {
	_, err := newInjector(t, container.Options{}).Prepare(t.Context(), container.Job{})
	if !errors.Is(err, container.ErrInvalid) || !strings.Contains(err.Error(), "Base") {
		t.Errorf("got %v", err)
	}
}
