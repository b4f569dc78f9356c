package cli

// These names are for the external tests of this package.

const LongScan = longScan

var ExitCode = exitCode

type AddResult = addResult
