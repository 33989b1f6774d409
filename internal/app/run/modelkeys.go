package run

import (
	"github.com/stipple-ml/stipple/internal/config"
)

// belongsInModel selects what prediction needs. There is no path, time or thread
// count among it, so equal runs give equal files.
func belongsInModel(key string) bool {
	if config.Within(key, "task", "model", "loss", "predict", "eval") {
		return !config.Within(key, pathKeys...)
	}
	return config.Within(key, labelKeys...) || config.Within(key, inputKeys...)
}

// inputKeys say what a model takes and gives.
var inputKeys = []string{
	"data.twins", "data.modalities", "data.channels", "data.dims", "data.views", "data.normalize", "data.window",
	"data.spacing", "data.size", "data.tissues", "data.baseline", "data.crop", "data.classes",
}

// pathKeys are those of a model's sections that name files, or need one.
var pathKeys = []string{"model.pretrained", "predict.calibration", "loss.weights", "eval.weights_file", "eval.features"}

// labelKeys say how to read label files.
var labelKeys = []string{
	"data.ignore", "data.remap", "data.unlisted", "data.palette", "data.align", "data.outside",
	"data.scale", "data.magnification",
}

// appliesToModels selects what may be overridden when a model is used.
func appliesToModels(key string) bool {
	return concernsEngine(key) ||
		config.Within(key, "predict", "eval", "custom", "data.root", "data.modalities", "data.intrinsics") ||
		config.Within(key, labelKeys...)
}

func concernsEngine(key string) bool {
	return config.Within(key, "engine", "device", "precision", "threads", "instruction_set", "libtorch", "tf32")
}
