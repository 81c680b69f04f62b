{
  const picker = document.currentScript.parentElement;
  const list = picker.querySelector("select");
  list.onchange = () =>
    picker.querySelectorAll(":scope > div").forEach((answer, position) => (answer.hidden = list.value !== String(position)));
}
