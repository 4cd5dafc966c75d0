import type { DataSourceSettings } from "@grafana/data";
import { render, screen } from "@testing-library/react";
import { userEvent } from "@testing-library/user-event";
import React, { useState } from "react";
import { expect, test } from "vitest";
import type { Secrets, Settings } from "../types";
import { ConfigEditor } from "./ConfigEditor";

type Options = DataSourceSettings<Settings, Secrets>;

/** Shows the editor, and returns a function that gives what it saved last. */
function open(first: Partial<Options> = {}) {
  const saved: Options[] = [];
  function Host() {
    const [options, setOptions] = useState({ url: "", jsonData: {}, secureJsonFields: {}, ...first } as Options);
    const save = (changed: Options) => {
      saved.push(changed);
      setOptions(changed);
    };
    return <ConfigEditor options={options} onOptionsChange={save} />;
  }
  render(<Host />);
  return () => saved.at(-1);
}

async function fill(label: RegExp, text: string) {
  await userEvent.click(screen.getByLabelText(label));
  await userEvent.paste(text);
}

test("secrets are saved as secure fields, and nowhere else", async () => {
  const saved = open();
  await fill(/^URL/, "https://halite:4242");
  await fill(/^Table/, "team");
  await fill(/^Token/, "secret");
  await fill(/^Timeout/, "90");
  await userEvent.click(screen.getByLabelText("Trust a private authority"));
  await fill(/^Authority's certificate/, "PEM");
  expect(saved()).toEqual({
    url: "https://halite:4242",
    jsonData: { table: "team", timeout: 90, tlsAuthWithCACert: true },
    secureJsonData: { token: "secret", tlsCACert: "PEM" },
    secureJsonFields: {},
  });
  expect(screen.getByLabelText<HTMLInputElement>(/^Token/).type).toBe("password");
});

test("a stored token can only be replaced", async () => {
  const saved = open({ secureJsonFields: { token: true } });
  expect(screen.getByLabelText<HTMLInputElement>(/^Token/).disabled).toBe(true);
  await userEvent.click(screen.getByText("Reset"));
  await fill(/^Token/, "new");
  expect(saved()).toMatchObject({ secureJsonData: { token: "new" }, secureJsonFields: { token: false } });
});

test("turning the client certificate off forgets it", async () => {
  const saved = open({ jsonData: { tlsAuth: true }, secureJsonFields: { tlsClientCert: true, tlsClientKey: true } });
  await userEvent.click(screen.getByLabelText("Show a client certificate"));
  expect(saved()).toMatchObject({
    jsonData: { tlsAuth: false },
    secureJsonData: { tlsClientCert: "", tlsClientKey: "" },
    secureJsonFields: { tlsClientCert: false, tlsClientKey: false },
  });
});
