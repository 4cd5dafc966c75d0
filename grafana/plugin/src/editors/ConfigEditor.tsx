import type { DataSourcePluginOptionsEditorProps } from "@grafana/data";
import { Field, FieldSet, Input, SecretInput, SecretTextArea, Switch } from "@grafana/ui";
import React from "react";
import type { Secrets, Settings } from "../types";
import { countOf } from "./inputs";

type Typing = React.SyntheticEvent<HTMLInputElement | HTMLTextAreaElement>;

const width = 50;

export function ConfigEditor({ options, onOptionsChange }: DataSourcePluginOptionsEditorProps<Settings, Secrets>) {
  const { jsonData, secureJsonData, secureJsonFields } = options;
  const set = (changes: Partial<Settings>) => onOptionsChange({ ...options, jsonData: { ...jsonData, ...changes } });

  const text = (name: "table" | "grpcAddress" | "timeInterval") => ({
    id: name,
    width,
    value: jsonData[name] ?? "",
    onChange: (event: Typing) => set({ [name]: event.currentTarget.value || undefined }),
  });
  const flag = (name: "tlsAuthWithCACert" | "tlsAuth") => ({
    id: name,
    value: jsonData[name] ?? false,
    // The SDK uses every stored certificate once either switch is on, so one that is turned off takes its own along.
    onChange: () =>
      onOptionsChange({
        ...without(jsonData[name] ? certificates[name] : []),
        jsonData: { ...jsonData, [name]: !jsonData[name] },
      }),
  });
  const without = (names: (keyof Secrets)[]) => ({
    ...options,
    secureJsonData: { ...secureJsonData, ...Object.fromEntries(names.map((name) => [name, ""])) },
    secureJsonFields: { ...secureJsonFields, ...Object.fromEntries(names.map((name) => [name, false])) },
  });
  const secret = (name: keyof Secrets) => ({
    id: name,
    isConfigured: secureJsonFields[name] ?? false,
    value: secureJsonData?.[name] ?? "",
    onChange: (event: Typing) =>
      onOptionsChange({ ...options, secureJsonData: { ...secureJsonData, [name]: event.currentTarget.value } }),
    onReset: () => onOptionsChange(without([name])),
  });

  return (
    <>
      <FieldSet label="Connection">
        <Field label="URL" description="As Grafana's server reaches it">
          <Input
            id="url"
            width={width}
            placeholder="http://127.0.0.1:4242"
            value={options.url}
            onChange={(event) => onOptionsChange({ ...options, url: event.currentTarget.value })}
          />
        </Field>
        <Field label="Table">
          <Input placeholder="default" {...text("table")} />
        </Field>
        <Field label="Token" description="If the server has an auth file. It needs the read grant for the table">
          <SecretInput width={width} {...secret("token")} />
        </Field>
      </FieldSet>

      <FieldSet label="TLS">
        <Field label="Trust a private authority">
          <Switch {...flag("tlsAuthWithCACert")} />
        </Field>
        {jsonData.tlsAuthWithCACert && (
          <Field label="Authority's certificate">
            <SecretTextArea {...pem} {...secret("tlsCACert")} />
          </Field>
        )}
        <Field label="Show a client certificate">
          <Switch {...flag("tlsAuth")} />
        </Field>
        {jsonData.tlsAuth && (
          <>
            <Field label="Client certificate">
              <SecretTextArea {...pem} {...secret("tlsClientCert")} />
            </Field>
            <Field label="Client key">
              <SecretTextArea {...pem} {...secret("tlsClientKey")} />
            </Field>
          </>
        )}
      </FieldSet>

      <FieldSet label="Queries">
        <Field label="Scrape interval" description="The least step, and a quarter of the least $__rate_interval">
          <Input placeholder="15s" {...text("timeInterval")} />
        </Field>
        <Field label="Timeout" description="In seconds">
          <Input
            id="timeout"
            width={width}
            type="number"
            placeholder="30"
            value={jsonData.timeout ?? ""}
            onChange={(event) => set({ timeout: countOf(event.currentTarget.value) })}
          />
        </Field>
        <Field label="gRPC address" description="For row scans and notes, if the URL is a proxy that passes no gRPC">
          <Input placeholder="The URL's host and port" {...text("grpcAddress")} />
        </Field>
      </FieldSet>
    </>
  );
}

const pem = { rows: 5, cols: 66, placeholder: "-----BEGIN ..." };

const certificates: Record<"tlsAuthWithCACert" | "tlsAuth", (keyof Secrets)[]> = {
  tlsAuthWithCACert: ["tlsCACert"],
  tlsAuth: ["tlsClientCert", "tlsClientKey"],
};
