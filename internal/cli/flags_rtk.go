package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/verify"
)

// rtkFlags holds the flags that choose the version of rtk, where to get it, and which digests
// to trust.
type rtkFlags struct{ verify.Options }

func (f *rtkFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Version, "rtk-version", verify.DefaultVersion, "use rtk `VERSION`")
	flags.StringArrayVar(&f.Files, "rtk-file", nil, "take rtk from `FILE`, a release archive or a bare binary, and download none; repeatable")
	flags.StringSliceVar(&f.SHA256, "rtk-sha256", nil, "trust an rtk with the digest `HEX`, for a version that has no built-in digest; repeatable")
	flags.StringArrayVar(&f.ChecksumFiles, "rtk-checksums", nil, "trust the digests in `FILE`, as sha256sum writes them")
	flags.StringVar(&f.BaseURL, "rtk-url", "", "download rtk from `URL`, which may be a folder, as URL/v<version>/<asset>")
	withVariables(flags, "rtk-version", "rtk-file", "rtk-sha256", "rtk-checksums", "rtk-url")
}

// options returns the flags as options for verify.Open. rtk is downloaded with the given
// client, so that the same TLS settings and retries apply as for registries.
func (f *rtkFlags) options(a *app, client *store.Client) verify.Options {
	opts := f.Options
	opts.CacheDir, opts.Client, opts.Progress = a.cacheDir, client.HTTP(), a.console.progress
	return opts
}

func (f *rtkFlags) open(ctx context.Context, a *app, network *networkFlags) (*verify.Release, error) {
	client, err := network.client(ctx, a)
	if err != nil {
		return nil, err
	}
	return verify.Open(f.options(a, client))
}
