package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"time"
)

func gzippedTar(dir string, date time.Time) ([]byte, error) {
	var out bytes.Buffer
	zw := gzip.NewWriter(&out)
	if err := writeTar(zw, dir, date); err != nil {
		return nil, err
	}
	err := zw.Close()
	return out.Bytes(), err
}

// writeTar writes what dir holds in lexical order, owned by root, with one date
// and with modes that no umask has touched.
func writeTar(w io.Writer, dir string, date time.Time) error {
	tree, tw := os.DirFS(dir), tar.NewWriter(w)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		header := &tar.Header{Name: name, Mode: fixedMode(info.Mode()), ModTime: date}
		var content []byte
		switch entry.Type() {
		case fs.ModeDir:
			header.Typeflag, header.Name = tar.TypeDir, name+"/"
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = fs.ReadLink(tree, name)
		default:
			content, err = fs.ReadFile(tree, name)
			header.Typeflag, header.Size = tar.TypeReg, int64(len(content))
		}
		if err != nil {
			return err
		}
		if err := tw.WriteHeader(header); err != nil {
			return err
		}
		_, err = tw.Write(content)
		return err
	})
	if err != nil {
		return err
	}
	return tw.Close()
}

func fixedMode(mode fs.FileMode) int64 {
	switch {
	case mode&fs.ModeSticky != 0:
		return 0o1777
	case mode&0o100 != 0:
		return 0o755
	}
	return 0o644
}
