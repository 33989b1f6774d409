// Package pt2 reads the archives that torch.export.save writes from PyTorch 2.9 on, and what stipple.save adds to them.
// An archive is untrusted: nothing in it is run or unpickled, and what it unpacks to is bounded by its own size.
package pt2

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// An Archive is a network: its graphs, and the state that they share.
type Archive struct {
	Program *Program // the only one of a plain file; otherwise that of eval mode
	Train   *Program // from stipple.save, or nil
	Weights map[string]Weight
	// Reference is what stipple.save recorded of PyTorch's results, as JSON, or nil.
	Reference []byte
}

// Decode parses a whole file.
func Decode(content []byte) (*Archive, error) {
	z, err := openZip(content)
	if err != nil {
		return nil, err
	}
	name, err := z.modelName()
	if err != nil {
		return nil, err
	}
	if order, _ := z.read("byteorder"); string(order) == "big" {
		return nil, errors.New("it was written on a big-endian machine: export it on another")
	}
	weights := "data/weights/" + name + "_weights_config.json"
	if z.files[weights] == nil {
		return nil, errOld
	}
	a := &Archive{}
	a.Weights, err = z.tensors(weights)
	if err != nil {
		return nil, err
	}
	a.Program, err = z.program("", name)
	if err != nil {
		return nil, err
	}
	const reference = "stipple/reference.json"
	if z.files[reference] == nil {
		return a, nil
	}
	a.Train, err = z.program("stipple/train/", name)
	if err != nil {
		return nil, err
	}
	a.Reference, err = z.read(reference)
	return a, err
}

var errOld = errors.New("its weights are a pickle, as PyTorch wrote them before 2.9: export it again with a later PyTorch")

// A zipFile gives the files under an archive's one top folder.
type zipFile struct {
	files  map[string]*zip.File
	budget float64 // the bytes that may still be allocated
}

func openZip(content []byte) (*zipFile, error) {
	r, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, fmt.Errorf("it is not a whole .pt2 archive, as stipple.save and torch.export.save write (%w)", err)
	}
	// The allowance is for an archive that was compressed afterwards.
	z := &zipFile{files: map[string]*zip.File{}, budget: 16*float64(len(content)) + 64<<20}
	for _, f := range r.File {
		_, name, _ := strings.Cut(f.Name, "/")
		z.files[name] = f
	}
	return z, nil
}

func (z *zipFile) modelName() (string, error) {
	var names []string
	for name := range z.files {
		if path.Dir(name) == "models" && path.Ext(name) == ".json" {
			names = append(names, strings.TrimSuffix(path.Base(name), ".json"))
		}
	}
	switch {
	case len(names) == 1:
		return names[0], nil
	case len(names) > 1:
		return "", fmt.Errorf("it holds %d networks: export one to a file", len(names))
	case z.files["constants.pkl"] != nil:
		return "", errors.New("it is TorchScript: export the network with stipple.save instead")
	case z.files["data.pkl"] != nil:
		return "", errors.New("it is from torch.save, and has no graph: export the network with stipple.save instead")
	case z.files[""] != nil:
		return "", errors.New("it is not laid out as PyTorch 2.9 and later do: export the network again with stipple.save")
	}
	return "", errors.New("it holds no exported graph: export the network with stipple.save")
}

func (z *zipFile) spend(bytes float64, name string) error {
	z.budget -= bytes
	if z.budget < 0 {
		return fmt.Errorf("%s unpacks to far more than the archive's own size", name)
	}
	return nil
}

func (z *zipFile) read(name string) ([]byte, error) {
	f := z.files[name]
	if f == nil {
		return nil, fmt.Errorf("it lacks %s", name)
	}
	if err := z.spend(float64(f.UncompressedSize64), name); err != nil {
		return nil, err
	}
	r, err := f.Open()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer r.Close()
	content := bytes.NewBuffer(make([]byte, 0, f.UncompressedSize64+bytes.MinRead))
	if _, err := io.Copy(content, r); err != nil { // zip stops at the stated size, and checks the CRC
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return content.Bytes(), nil
}

func (z *zipFile) readJSON(name string, into any) error {
	content, err := z.read(name)
	if err != nil {
		return err
	}
	const bytesPerObject = 256 // what even {} decodes to
	if err := z.spend(bytesPerObject*float64(bytes.Count(content, []byte("{"))), name); err != nil {
		return err
	}
	if err := json.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (z *zipFile) program(folder, name string) (*Program, error) {
	var exported exportedProgram
	if err := z.readJSON(folder+"models/"+name+".json", &exported); err != nil {
		return nil, err
	}
	p, err := exported.convert()
	if err != nil {
		return nil, err
	}
	constants, err := z.tensors(folder + "data/constants/" + name + "_constants_config.json")
	p.Constants = map[string]Tensor{}
	for name, constant := range constants {
		p.Constants[name] = constant.Tensor
	}
	return p, err
}
