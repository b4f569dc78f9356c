package output

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func newStream(t *testing.T, out io.Writer) *Stream {
	return &Stream{Out: out, Store: Store{Dir: t.TempDir(), MaxAge: time.Hour, MaxSize: 1 << 20}, Program: "rtk-hook"}
}

func feed(t *testing.T, s *Stream, text string, chunk int) {
	t.Helper()
	for part := range slices.Chunk([]byte(text), chunk) {
		if n, err := s.Write(part); n != len(part) || err != nil {
			t.Fatal(n, err)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add("a", uint16(maxLine), "\n", uint8(1), uint16(1))
	f.Add("a", uint16(maxLine+1), "\r\n", uint8(2), uint16(100))
	f.Add("€", uint16(2000), "\nshort\n", uint8(40), uint16(7))
	f.Add("😀x\n", uint16(20000), "", uint8(1), uint16(4095))
	f.Add("\xff\x80\xe2", uint16(3000), "\x00", uint8(1), uint16(2))
	f.Fuzz(func(t *testing.T, unit string, times uint16, end string, lines uint8, chunk uint16) {
		if (len(unit)*int(times)+len(end))*int(lines) > 1<<20 {
			return
		}
		text := strings.Repeat(strings.Repeat(unit, int(times))+end, int(lines))
		var out strings.Builder
		s := newStream(t, &out)
		feed(t, s, text, int(chunk)+1)
		body := out.String()
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
		saved, _ := s.Store.List()
		tooLong := func(limit int) func(string) bool { return func(line string) bool { return len(line) > limit } }
		if utf8.ValidString(text) && len(text) <= maxShown && !slices.ContainsFunc(strings.Split(text, "\n"), tooLong(maxLine)) && s.cut {
			t.Fatal("it cut what is within bounds")
		}
		if !s.cut && (out.String() != text || len(saved) > 0) {
			t.Fatal("it changed or saved what it did not cut")
		}
		const note = 64
		if len(body) > maxShown+2*note || slices.ContainsFunc(strings.Split(body, "\n"), tooLong(maxLine+note)) {
			t.Fatal("the output is out of bounds")
		}
		if utf8.ValidString(text) && !utf8.ValidString(body) {
			t.Fatal("it split a character")
		}
		if s.cut {
			whole, _ := os.ReadFile(saved[0].Path)
			footer := fmt.Sprintf("artifact: %s\noriginal_bytes: %d\noriginal_lines: %d\nsha256: %x\n", saved[0].Path, len(text), countLines(text), sha256.Sum256(whole))
			if string(whole) != text || !strings.Contains(out.String(), footer) {
				t.Fatalf("saved %d of %d bytes, and said:\n%s", len(whole), len(text), out.String()[len(body):])
			}
		}
	})
}

func TestStreamHoldsLittleOfAnEndlessLine(t *testing.T) {
	var out strings.Builder
	s, chunk := newStream(t, &out), bytes.Repeat([]byte("x"), 32<<10)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 8 << 10 {
		if _, err := s.Write(chunk); err != nil {
			t.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("256 MiB of output allocated %d bytes", allocated)
	}
	if err := s.Close(); err != nil || !strings.Contains(out.String(), "first 1048576 bytes saved") {
		t.Errorf("%v: %s", err, out.String()[maxLine:])
	}
}

func TestStreamShowsWhatItCannotSave(t *testing.T) {
	first, second := "top\n"+strings.Repeat("a", 9000)+"\n", strings.Repeat("b", 9000)
	var out strings.Builder
	s := newStream(t, &out)
	s.Store.Dir = os.DevNull
	feed(t, s, first+second, 1000)
	if err := s.Close(); err != nil || out.String() != first+second {
		t.Errorf("with no store: %v, and %d bytes", err, out.Len())
	}

	out.Reset()
	s = newStream(t, &out)
	feed(t, s, first+second, len(first))
	// The folder goes, so the artifact cannot be finished.
	if err := errors.Join(os.RemoveAll(s.Store.Dir), s.Close()); err != nil || !strings.HasSuffix(out.String(), "from byte 0]\n"+first+second) {
		t.Errorf("after a failure midway: %v, and %d bytes", err, out.Len())
	}
}
