// Command stipple trains and runs dense-prediction vision models.
package main

import "github.com/stipple-ml/stipple"

func main() { stipple.Main() }
