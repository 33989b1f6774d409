package config

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A Section has keys that belong to a model or a loss, and is checked when that part claims it.
type Section struct {
	written  *node
	name     string
	settings any
}

func (s *Section) hold(c *Config, n *node, key string) error {
	if n.kind == scalar {
		n = n.with([]string{"name"}, n)
	}
	if n.kind != mapping {
		return c.Errorf(key, "must be a section of keys, not %s", n.describe())
	}
	for i, inner := range n.keys {
		if n.items[i].kind != null {
			c.origins[join(key, inner)] = n.items[i].origin
		}
	}
	s.written = n
	return nil
}

// ModelName returns model.name, which must be one of the choices. The first is the default.
func (c *Config) ModelName(choices ...string) (string, error) {
	c.Model.name = choices[0]
	if !c.Given("model.name") {
		return c.Model.name, nil
	}
	tag := reflect.StructTag(`oneof:"` + strings.Join(choices, " ") + `"`)
	return c.Model.name, c.decode(c.Model.written.get("name"), reflect.ValueOf(&c.Model.name).Elem(), "model.name", tag)
}

// ClaimModel decodes the model section into a pointer to a struct of defaults.
func (c *Config) ClaimModel(settings any) error { return c.Model.claim(c, "model", settings) }

// ClaimLoss decodes the loss section into a pointer to a struct of defaults.
func (c *Config) ClaimLoss(settings any) error { return c.Loss.claim(c, "loss", settings) }

func (s *Section) claim(c *Config, key string, settings any) error {
	s.settings = settings
	if s.written == nil {
		return nil
	}
	n := *s.written
	if i := slices.Index(n.keys, "name"); i >= 0 && s.name != "" {
		n.keys, n.items = slices.Delete(slices.Clone(n.keys), i, i+1), slices.Delete(slices.Clone(n.items), i, i+1)
	}
	return c.decode(&n, reflect.ValueOf(settings).Elem(), key, "")
}

// Classes is the name of each class. A config may give just their number.
type Classes []string

// MaxClasses is the most classes that a model may have.
const MaxClasses = 1024

// Numbered returns n classes named 0, 1 and so on.
func Numbered(n int) Classes {
	names := make(Classes, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

func (names *Classes) decode(c *Config, n *node, key string) error {
	if _, err := strconv.ParseFloat(n.text, 64); err == nil && n.kind == scalar {
		var count int
		err := c.decode(n, reflect.ValueOf(&count).Elem(), key, reflect.StructTag(`min:"2" max:"`+strconv.Itoa(MaxClasses)+`"`))
		if err == nil {
			*names = Numbered(count)
		}
		return err
	}
	if err := c.decodeList(n, reflect.ValueOf(names).Elem(), key, reflect.StructTag(`items:"2 `+strconv.Itoa(MaxClasses)+`"`)); err != nil {
		return err
	}
	for i, name := range *names {
		if slices.Index(*names, name) != i {
			return c.Errorf(key, "names %q twice", name)
		}
	}
	return nil
}
