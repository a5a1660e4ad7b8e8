const globals = { module: "writable", process: "readonly", require: "readonly" };

module.exports = [require("@eslint/js").configs.recommended, { languageOptions: { sourceType: "commonjs", globals } }];
