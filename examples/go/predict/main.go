// Predict prints the class at the centre of a picture:
//
//	go run ./predict RUN picture.png
package main

import (
	"context"
	"fmt"
	"image/png"
	"log"
	"os"

	"github.com/stipple-ml/stipple"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: predict MODEL PICTURE.png")
	}
	model := must(stipple.Load(os.Args[1]))
	defer model.Close()
	picture := must(png.Decode(must(os.Open(os.Args[2]))))
	labels := must(model.Predict(context.Background(), picture)).Fields["labels"]
	height, width := labels.Shape[0], labels.Shape[1]
	fmt.Println(model.Classes()[int(labels.Values[height/2*width+width/2])])
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
