// A stub that repeats its prompt if the word is short enough.
module.exports = class {
  constructor(options) {
    this.config = options.config;
  }

  id() {
    return "stub";
  }

  async callApi(prompt, { vars }) {
    if (vars.word === this.config.fails) return { error: "no answer" };
    const output = vars.word.length <= this.config.skill + 1 ? prompt : "no idea";
    return { output, cost: this.config.skill / 1000, tokenUsage: { prompt: 7, completion: 3, total: 10 } };
  }
};
