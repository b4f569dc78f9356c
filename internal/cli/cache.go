package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/internal/cache"
)

func newCache(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "cache", Short: "Show or prune the cache"}
	cmd.AddCommand(newCacheInfo(a), newCachePrune(a))
	return cmd
}

func newCacheInfo(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "info",
		Short: "Show where the cache is and what it holds",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			kinds, err := cache.Dir(a.cacheDir).Usage()
			if err != nil {
				return fmt.Errorf("read the cache: %w", err)
			}
			total := cache.Usage{Kind: "total"}
			for _, kind := range kinds {
				total.Entries, total.Bytes = total.Entries+kind.Entries, total.Bytes+kind.Bytes
			}
			if asJSON {
				return printJSON(a.stdout, map[string]any{"dir": a.cacheDir, "entries": total.Entries, "bytes": total.Bytes, "maxBytes": int64(a.cacheMaxSize), "kinds": kinds})
			}
			table := newTable(a.stdout)
			fmt.Fprintf(table, "%s, at most %s\nKIND\tENTRIES\tSIZE\n", a.cacheDir, a.cacheMaxSize)
			for _, kind := range append(kinds, total) {
				fmt.Fprintf(table, "%s\t%d\t%s\n", kind.Kind, kind.Entries, byteSize(kind.Bytes))
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object")
	return cmd
}

func newCachePrune(a *app) *cobra.Command {
	var maxSize byteSize
	var olderThan time.Duration
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Empty the cache, or cut it down",
		Example: `  rtk-inject cache prune
  rtk-inject cache prune --older-than 720h`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var cutoff time.Time
			if olderThan != 0 {
				cutoff = time.Now().Add(-olderThan)
			}
			if !cmd.Flags().Changed("max-size") && olderThan != 0 {
				maxSize = a.cacheMaxSize
			}
			entries, freed, err := cache.Dir(a.cacheDir).Prune(int64(maxSize), cutoff)
			if err != nil {
				return fmt.Errorf("prune the cache: %w", err)
			}
			_, err = fmt.Fprintf(a.stdout, "removed %d entries, %s\n", entries, byteSize(freed))
			return err
		},
	}
	cmd.Flags().Var(&maxSize, "max-size", "keep the most recently used entries, up to `SIZE`")
	cmd.Flags().DurationVar(&olderThan, "older-than", 0, "remove only the entries that were not used for this long")
	return cmd
}
