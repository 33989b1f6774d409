// Package model holds the built-in networks that a model of your own can build on: two U-Nets,
// and the encoders for which there are pretrained weights. Their fields are their config keys.
package model
