package imageio

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// A Stack is a NumPy file of any size, whose first axis counts items: images of [height, width]
// or [height, width, channels], or texts. It holds no file open, and is safe for concurrent use.
type Stack struct {
	Path string
	Len  int

	layout           npyLayout
	start, itemBytes int64
}

// OpenStack reads the header, and checks that all the items are there.
func OpenStack(path string) (*Stack, error) {
	file, size, err := openLarge(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s := &Stack{Path: path}
	s.layout, err = readNPYLayout(file)
	if err == nil {
		s.start, err = file.Seek(0, io.SeekCurrent)
	}
	if err == nil {
		s.itemBytes, err = s.measure()
	}
	if err != nil {
		return nil, damaged(path, err)
	}
	s.Len = s.layout.shape[0]
	if (size-s.start)/s.itemBytes < int64(s.Len) {
		return nil, damaged(path, fmt.Errorf("it has %d of its %d items", (size-s.start)/s.itemBytes, s.Len))
	}
	return s, nil
}

func (s *Stack) measure() (itemBytes int64, err error) {
	const longestText = 4096
	if l, letter := s.layout, map[byte]int{'S': 1, 'U': 4}[s.layout.kind]; letter > 0 {
		if len(l.shape) != 1 || l.width < 1 || l.width > longestText {
			return 0, fmt.Errorf("it is not a list of texts of 1 to %d letters", longestText)
		}
		return int64(l.width * letter), nil
	}
	a, err := s.header()
	if err != nil {
		return 0, err
	}
	return int64(a.Len() * a.Type.Bytes), nil
}

func (s *Stack) header() (*Array, error) {
	switch shape := s.layout.shape; {
	case s.layout.fortran:
		return nil, errors.New("it is in Fortran order, which scatters each image")
	case len(shape) == 3:
		return s.layout.newArray("npy", []int{shape[1], shape[2], 1})
	case len(shape) == 4:
		return s.layout.newArray("npy", []int{shape[1], shape[2], shape[3]})
	default:
		return nil, fmt.Errorf("its shape is %v, and a stack of images has 3 or 4 axes", shape)
	}
}

func (s *Stack) read(i int) ([]byte, error) {
	if i < 0 || i >= s.Len {
		return nil, fault.Input("%s has %d items, and none numbered %d: use files of one length", s.Path, s.Len, i)
	}
	file, _, err := openLarge(s.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	item := make([]byte, s.itemBytes)
	if _, err := file.ReadAt(item, s.start+int64(i)*s.itemBytes); err != nil {
		return nil, damaged(s.Path, err)
	}
	return item, nil
}

// Image reads one item of numbers, as [height, width, channels].
func (s *Stack) Image(i int) (*Array, error) {
	a, err := s.header()
	if err != nil {
		return nil, damaged(s.Path, err)
	}
	item, err := s.read(i)
	if err != nil {
		return nil, err
	}
	return a.fill(item)
}

// Text reads one item of bytes or of UTF-32.
func (s *Stack) Text(i int) (string, error) {
	if s.layout.kind != 'S' && s.layout.kind != 'U' {
		return "", damaged(s.Path, errors.New("it holds numbers, not texts"))
	}
	item, err := s.read(i)
	text := string(item)
	if s.layout.kind == 'U' {
		letters := make([]rune, len(item)/4)
		for i := range letters {
			letters[i] = rune(s.layout.order.Uint32(item[4*i:]))
		}
		text = string(letters)
	}
	return strings.TrimRight(text, "\x00"), err
}
