package imageio

import (
	"github.com/stipple-ml/stipple/internal/format/hdf5"
)

func decodeHDF5(content []byte) (*Array, error) {
	d, err := hdf5.Open(content)
	if err != nil {
		return nil, err
	}
	a, err := npyLayout{kind: d.Kind, width: d.Bytes, order: d.Order, shape: d.Shape}.array("hdf5")
	if err != nil {
		return nil, err
	}
	data, err := d.Read()
	if err != nil {
		return nil, err
	}
	return a.fill(data)
}
