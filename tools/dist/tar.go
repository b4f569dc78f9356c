package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"time"
)

// pack returns a tar of what dir holds, plain and gzipped: in lexical order, owned
// by root, with one date and with modes that no umask has touched.
func pack(dir string, date time.Time) (_, _ []byte, _ error) {
	var plain, gzipped bytes.Buffer
	zw := gzip.NewWriter(&gzipped)
	tree, tw := os.DirFS(dir), tar.NewWriter(io.MultiWriter(&plain, zw))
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
	err = cmp.Or(err, tw.Close(), zw.Close())
	return plain.Bytes(), gzipped.Bytes(), err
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
