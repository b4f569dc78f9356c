package oci

// DefaultPath is what runtimes and builders supply where an image has no PATH.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
