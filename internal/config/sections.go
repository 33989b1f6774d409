package config

import (
	"reflect"
	"slices"
	"strings"
)

// A Section has keys that belong to a model, a loss or an evaluation, and is checked when that part claims it.
type Section struct {
	names   []string
	written *node
	name    string
	// Pretrained is model.pretrained, which every model has.
	Pretrained string
	settings   any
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
	if key == "model" && n.get("pretrained") != nil {
		return c.decode(n.get("pretrained"), reflect.ValueOf(&s.Pretrained).Elem(), "model.pretrained", `path:"hf:"`)
	}
	return nil
}

// Name is the one that [Config.ModelName] returned.
func (s *Section) Name() string { return s.name }

// Settings is the pointer that claimed the section, or nil.
func (s *Section) Settings() any { return s.settings }

// Names lists the choices that [Config.ModelName] was given.
func (s *Section) Names() []string { return s.names }

func (c *Config) sections() map[string]*Section {
	all := map[string]*Section{"model": &c.Model, "loss": &c.Loss, "eval": &c.Eval}
	for name, s := range c.Custom {
		all["custom."+name] = s
	}
	return all
}

// ClaimCustom decodes the section of one registered part into a pointer to a struct of defaults.
func (c *Config) ClaimCustom(name string, settings any) error {
	return c.Custom[name].claim(c, "custom."+name, settings)
}

// ModelName returns model.name, which must be one of the choices. The first is the default.
func (c *Config) ModelName(choices ...string) (string, error) {
	c.Model.name, c.Model.names = choices[0], choices
	if !c.Model.written.get("name").isSet() {
		return c.Model.name, nil
	}
	c.Model.name = c.Model.written.get("name").text
	if !slices.Contains(choices, c.Model.name) {
		return "", c.Errorf("model.name", "is %q, which this program lacks: it has %s", c.Model.name, strings.Join(choices, ", "))
	}
	return c.Model.name, nil
}

// ClaimModel decodes the model section into a pointer to a struct of defaults.
func (c *Config) ClaimModel(settings any) error { return c.Model.claim(c, "model", settings) }

// ClaimLoss decodes the loss section into a pointer to a struct of defaults.
func (c *Config) ClaimLoss(settings any) error { return c.Loss.claim(c, "loss", settings) }

// ClaimEval decodes the eval section into a pointer to a struct of defaults.
func (c *Config) ClaimEval(settings any) error { return c.Eval.claim(c, "eval", settings) }

func (s *Section) claim(c *Config, key string, settings any) error {
	s.settings = settings
	if s.written == nil {
		return nil
	}
	n := *s.written
	for _, common := range []string{"name", "pretrained"} {
		if i := slices.Index(n.keys, common); i >= 0 && s.name != "" {
			n.keys = slices.Delete(slices.Clone(n.keys), i, i+1)
			n.items = slices.Delete(slices.Clone(n.items), i, i+1)
		}
	}
	return c.decode(&n, reflect.ValueOf(settings).Elem(), key, "")
}
