//go:build !darwin

package sysmem

func peakFromUsage() int64 { return 0 }
