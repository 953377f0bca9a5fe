// Questions about text that changes faster than the answers come.

/**
 * Gives a function to call whenever `question()` may have changed. One question is out at a time. If it has changed
 * meanwhile, its answer is dropped and the new one is asked. `show` gets `{answer}` or `{problem}`, and the question.
 */
export function keepAnswered(question, ask, show) {
  let asking = false;
  let answered = null;
  return async function update() {
    const asked = question();
    const key = JSON.stringify(asked);
    if (key !== answered) answered = null;
    if (asking || !asked || answered) return;
    asking = true;
    const outcome = await ask(asked).then(
      (answer) => ({ answer }),
      (error) => ({ problem: error.message }),
    );
    asking = false;
    if (JSON.stringify(question()) !== key) return update();
    answered = outcome.problem ? null : key;
    show(outcome, asked);
  };
}
