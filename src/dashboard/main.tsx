import { render } from "preact";

render(<h1>inorder</h1>, document.body);
