// Command pack writes a folder as a zip to standard output, with its files' modes.
package main

import (
	"archive/zip"
	"errors"
	"log"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: pack FOLDER > FILE.zip")
	}
	w := zip.NewWriter(os.Stdout)
	if err := errors.Join(w.AddFS(os.DirFS(os.Args[1])), w.Close()); err != nil {
		log.Fatal(err)
	}
}
