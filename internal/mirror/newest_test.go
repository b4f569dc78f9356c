package mirror

import (
	"slices"
	"strings"
	"testing"
)

func TestLatestRanksTagsAsAPersonWould(t *testing.T) {
	// Each list runs from the oldest tag to the newest.
	for name, list := range map[string]struct{ include, semver, tags string }{
		"python":             {tags: "bookworm latest 3.14.0a3 3.14.0b1 3.14.0rc1 2.7.18 3 3.9.21 3.12.8 3.13 3.13.1-alpine3.9 3.13.1-alpine3.21 3.13.1-slim 3.13.1"},
		"python slim":        {include: "*-slim", tags: "3.14.0a3-slim 3.14-rc-slim 3.9.21-slim 3.13-slim 3.13.1-slim"},
		"node":               {tags: "current jod lts-alpine3.21 0.12.18 9.11.2 22.12.0 23 23.5.0-bookworm-slim 23.5 23.5.0"},
		"alpine":             {tags: "edge latest 20231219 20240329 3 3.9.6 3.20 3.20.3 3.21.0"},
		"ubuntu":             {tags: "devel noble xenial-20210804 noble-20241118 noble-20241118.1 plucky-20241213 14.04.5 24.04 24.10 25.04"},
		"debian":             {tags: "sid wheezy-20190228 bookworm-20241202-slim 9.13 12 12.8-slim 12.8 13"},
		"linuxserver":        {tags: "arm64v8-latest 2021.12.16 develop-9.1.0-ls7 version-v8.9.0 8.9.0 v8.9.0-ls99 v8.9.0-ls101 v8.10.0-ls102"},
		"sonarqube":          {tags: "latest lts-community 1.2.2 1.10.0.3900 9.9.8-community 10.7.0-community 25.1.0.102122-community 2025.1.0-developer"},
		"temurin":            {tags: "8u92-b14-jdk 8u432-b06-jdk 17.0.4_8-jdk 17.0.4.1_1-jdk 21-jdk 21.0.5_9-jdk 21.0.5_11-jdk 23_37-jdk 23.0.1_11-jdk"},
		"openjdk":            {tags: "25-ea-3-jdk 17.0.2-jdk 21-jdk"},
		"cuda":               {tags: "11.8.0-runtime-ubuntu22.04 12.6.3-devel-ubuntu24.04"},
		"bitnami":            {tags: "7.4.1-debian-12-r3 7.4.1-debian-12-r10 7.10.0-debian-12-r0"},
		"dates":              {tags: "latest 2023-12-31 2024.01.02 20240329 20240329.9 20240329.10 2024-11-01"},
		"minio":              {tags: "latest RELEASE.2023-12-23T07-19-11Z RELEASE.2024-03-05T04-48-44Z RELEASE.2024-12-18T13-15-44Z-cpuv1 RELEASE.2024-12-18T13-15-44Z"},
		"commits and builds": {tags: "f3a91c0a-ls99 4ea91c0a-ls101 0b7d2c11-ls102"},
		"commits and times":  {tags: "main-ffb3c4a-1700000000 main-1a2b3c4-1733000000 main-0a2b3c4-1734000000"},
		"short commits":      {tags: "3f2a1b 1.4.0 1.5.0"},
		"calendar":           {tags: "2025.1.0b3 0.118.5 2024.9.30 2024.10.15 2024.12.5 2024.12.24"},
		"commits":            {tags: "9f8e7d6 main-12ab34c sha-1234567 main 4821 7654321 1712345678 1.3.0-14-gabc1234 0.9.0 1.2.0-4ea91c0 1.2.0"},
		"build numbers":      {tags: "latest 98 99 100 999 1000"},
		"named builds":       {tags: "latest build-9 build-10 r11"},
		"majors":             {tags: "9.6 16 17.2 18"},
		"prefixes":           {tags: "pr-500 release-1.9 go1.10 release-1.11"},
		"candidates":         {tags: "2.0.0-alpha.1 2.0.0-beta.2 2.0.0-M1 2.0.0-rc9 2.0.0-rc10 1.9.0"},
		"postgres":           {tags: "alpine 18beta1 18rc1-alpine 9.6.24 16.4-alpine3.20 17 17.2"},
		"k3s":                {tags: "v1.32.0-rc1-k3s1 v1.9.11-k3s1 v1.31.4-k3s1 v1.31.4-k3s2 v1.31.10-k3s1"},
		"mssql":              {tags: "latest 2017-latest 2019-CU30-ubuntu-20.04 2022-CU9-ubuntu-20.04 2022-CU16-ubuntu-22.04"},
		"amazonlinux":        {tags: "latest 2 2.0.20241113.1 2023 2023.6.20241121.0 2023.6.20241212.0"},
		"jenkins":            {tags: "lts lts-jdk17 2.99 2.479.2-lts 2.491-jdk21 2.491"},
		"dotnet":             {tags: "10.0.100-preview.1 8.0.404 9.0 9.0.101-noble 9.0.101"},
		"git and dates":      {tags: "0a1b2c3 main-20241201-4f5e6d7 20241202-abcdef0 v0.9.1 v0.10.0"},
		"long commits":       {tags: "1e345678901234567890123456789012345678ab 1234567890123456789012345678901234567890 0.1.0"},
		"dates as versions":  {tags: "2024.03.29 20240330.1.0 v1.2.0"},
		"fedora":             {tags: "latest rawhide 9 39 41"},
		"asked by name":      {include: "/^1|rc/", tags: "1.9.0 2.0.0-rc9 2.0.0-rc10"},
		"asked by range":     {semver: ">=1.0.0-0", tags: "1.9.0 2.0.0-rc.2 2.0.0-rc.10 2.0 2.1.0-beta"},
	} {
		want := strings.Fields(list.tags)
		for n := 1; n < len(want); n++ {
			filter, err := NewFilter(strings.Fields(list.include), nil, list.semver, n)
			if err != nil {
				t.Fatal(err)
			}
			if got := filter.newest(slices.Sorted(slices.Values(want))); !slices.Equal(got, want[len(want)-n:]) {
				t.Errorf("%s: the newest %d are %q, want %q", name, n, got, want[len(want)-n:])
				break
			}
		}
	}
}
