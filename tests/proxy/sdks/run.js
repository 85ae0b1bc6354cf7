// Runs the task that the command names, and prints its result or its error.
export async function run(tasks) {
  const outcome = await tasks[process.argv[2]]().then(
    (result) => ({ result }),
    ({ status, message }) => ({ status, message }),
  );
  console.log(JSON.stringify(outcome));
}

export async function untilRefused(call) {
  for (let count = 0; count < 100; count++) await call();
}
